/* A stand-in for NVIDIA's driver, which looks like an H100 and runs no kernel.
 *
 * All that comes before a launch is real, the compiling by NVRTC too. Every number that is read
 * back is MOCK_VALUE, or 1. The other variables:
 *
 *   MOCK_VERSION    the newest CUDA that it runs, as 13000 for 13.0
 *   MOCK_FREE_MB    the memory that can be had
 *   MOCK_FAIL_FROM  the number of the first launch that fails
 *   MOCK_LOG        a file that gets a letter for each kernel that is loaded (k), launch (l),
 *                   upload (u) and read (r)
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, UNSUPPORTED_PTX_VERSION = 222, LAUNCH_FAILED = 719 };
enum { HOST = 1, SHARED_BYTES = 232448 };

static double setting(const char *name, double otherwise) {
    const char *text = getenv(name);
    return text ? atof(text) : otherwise;
}

static void note(char letter) {
    static int log = 0;
    if (!log) log = getenv("MOCK_LOG") ? open(getenv("MOCK_LOG"), O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    if (log > 0 && write(log, &letter, 1) != 1) abort();
}

#define IGNORED(name) int name(void) { return SUCCESS; }
#define HANDLE(name) int name(void **handle) { *handle = (void *)8; return SUCCESS; }
IGNORED(cuInit) IGNORED(cuCtxSetCurrent) IGNORED(cuFuncSetAttribute) IGNORED(cuTensorMapEncodeTiled)
IGNORED(cuEventRecord) IGNORED(cuEventSynchronize) IGNORED(cuEventDestroy_v2)
IGNORED(cuStreamWaitEvent) IGNORED(cuStreamSynchronize) IGNORED(cuMemFreeAsync) IGNORED(cuMemFree_v2)
HANDLE(cuDevicePrimaryCtxRetain) HANDLE(cuStreamCreate) HANDLE(cuEventCreate) HANDLE(cuModuleGetFunction)

int cuDriverGetVersion(int *version) { *version = setting("MOCK_VERSION", 13000); return SUCCESS; }
int cuDeviceGetCount(int *count) { *count = 1; return SUCCESS; }
int cuDeviceGet(int *device, int index) { *device = index; return SUCCESS; }
int cuDeviceGetName(char *name, int length) { snprintf(name, length, "Mock H100"); return SUCCESS; }
int cuDeviceTotalMem_v2(size_t *bytes) { *bytes = 80ul << 30; return SUCCESS; }
int cuGetErrorString(int error, const char **text) { (void)error; *text = "mock"; return SUCCESS; }

int cuDeviceGetAttribute(int *value, int attribute) {
    /* Threads, blocks and grids; the warp; multiprocessors; compute capability; shared memory. */
    static const int h100[128] = {
        [1] = 1024, [2] = 1024, [3] = 1024, [4] = 64, [5] = INT32_MAX, [6] = 65535, [7] = 65535,
        [10] = 32, [16] = 132, [75] = 9, [76] = 0, [97] = SHARED_BYTES,
    };
    *value = attribute < 128 ? h100[attribute] : 0;
    return SUCCESS;
}

int cuMemAlloc_v2(uint64_t *pointer, size_t bytes) {
    static uint64_t used = 0;
    if (used + bytes > setting("MOCK_FREE_MB", 85000) * 1e6) return OUT_OF_MEMORY;
    *pointer = (1ul << 44) + used;
    used += (bytes + 511) / 512 * 512;
    return SUCCESS;
}
int cuMemAllocAsync(uint64_t *pointer, size_t bytes) { return cuMemAlloc_v2(pointer, bytes); }
int cuMemAllocHost_v2(void **pointer, size_t bytes) { return posix_memalign(pointer, 4096, bytes); }
int cuMemFreeHost(void *pointer) { free(pointer); return SUCCESS; }

/* PTX 9 came with CUDA 13. */
int cuModuleLoadData(void **module, const char *ptx) {
    if (strstr(ptx, ".version 9") && setting("MOCK_VERSION", 13000) < 13000) return UNSUPPORTED_PTX_VERSION;
    *module = (void *)8;
    note('k');
    return SUCCESS;
}

int cuLaunchKernel(void *kernel, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                   unsigned x, unsigned y, unsigned z, unsigned shared_bytes) {
    static double launches = 0, failing = -1;
    if (failing < 0) failing = setting("MOCK_FAIL_FROM", 1e18);
    if (!kernel || !blocks_x || blocks_y > 65535 || blocks_z > 65535) return INVALID_VALUE;
    if (x * y * z > 1024 || shared_bytes > SHARED_BYTES) return INVALID_VALUE;
    note('l');
    return ++launches >= failing ? LAUNCH_FAILED : SUCCESS;
}

int cuMemcpyHtoDAsync_v2(void) { note('u'); return SUCCESS; }

int cuMemcpyDtoHAsync_v2(float *host, uint64_t device, size_t bytes) {
    (void)device;
    float value = setting("MOCK_VALUE", 1);
    for (size_t at = 0; at < bytes / sizeof value; at++) host[at] = value;
    note('r');
    return SUCCESS;
}

struct side { size_t x, y; int memory; void *host; uint64_t device; void *array; size_t pitch; };
struct copy { struct side from, to; size_t width, height; };

int cuMemcpy2DAsync_v2(const struct copy *copy) {
    if (copy->to.memory != HOST) return cuMemcpyHtoDAsync_v2();
    return cuMemcpyDtoHAsync_v2(copy->to.host, 0, copy->width * copy->height);
}
