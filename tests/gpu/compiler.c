/* A stand-in for NVRTC, for tests that count kernels and would wait for the real one. */
#include <string.h>

static const char PTX[] = ".version 9.0";

int nvrtcVersion(int *major, int *minor) { *major = 13; *minor = 0; return 0; }
int nvrtcCompileProgram(void) { return 0; }
int nvrtcGetPTXSize(void *program, size_t *size) { (void)program; *size = sizeof PTX; return 0; }
int nvrtcGetPTX(void *program, char *ptx) { (void)program; strcpy(ptx, PTX); return 0; }
int nvrtcCreateProgram(void **program) { *program = (void *)8; return 0; }
