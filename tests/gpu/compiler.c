/* A stand-in for NVRTC, for tests that count kernels and would wait for the real one.
 * With MOCK_SOURCES set to a folder, it leaves the kernels' sources there. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char PTX[] = ".version 9.0";

int nvrtcVersion(int *major, int *minor) { *major = 13; *minor = 0; return 0; }
int nvrtcCompileProgram(void) { return 0; }
int nvrtcGetPTXSize(void *program, size_t *size) { (void)program; *size = sizeof PTX; return 0; }
int nvrtcGetPTX(void *program, char *ptx) { (void)program; strcpy(ptx, PTX); return 0; }

int nvrtcCreateProgram(void **program, const char *source) {
    static int count = 0;
    *program = (void *)8;
    if (!getenv("MOCK_SOURCES")) return 0;
    char path[4096];
    snprintf(path, sizeof path, "%s/%05d.cu", getenv("MOCK_SOURCES"), count++);
    FILE *file = fopen(path, "w");
    return !file || fputs(source, file) < 0 || fclose(file);
}
