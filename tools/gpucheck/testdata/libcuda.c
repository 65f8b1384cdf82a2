// A stand-in libcuda.so.1 that rejects the same invalid calls as the real library. Its kernel takes a millisecond. cuInit writes
// the pid and the GPU to the file in STANDIN_LOADED, and waits until that file is removed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../native/driver.h"

#define DECLARE(name, ...) CUresult name(__VA_ARGS__);
DRIVER_API(DECLARE)

enum { OK, INVALID_VALUE, BASE = 1 << 20 };
#define REQUIRE(condition) \
  if (!(condition)) return INVALID_VALUE

static int initialized, current;
static size_t allocated;
static float content;

CUresult cuGetErrorName(CUresult error, const char **name) { return *name = "CUDA_ERROR_INVALID_VALUE", OK; }

CUresult cuInit(unsigned flags) {
  const char *path = getenv("STANDIN_LOADED");
  FILE *file = path ? fopen(path, "w") : NULL;
  REQUIRE(flags == 0 && file);
  fprintf(file, "%d %s\n", getpid(), getenv("CUDA_VISIBLE_DEVICES"));
  fclose(file);
  while (access(path, F_OK) == 0) usleep(2000);
  return initialized = 1, OK;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  REQUIRE(initialized && ordinal == 0);
  return *device = 7, OK;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  REQUIRE(device == 7);
  return *context = (CUcontext)&current, OK;
}

CUresult cuCtxSetCurrent(CUcontext context) { return current = context == (CUcontext)&current, OK; }
CUresult cuCtxSynchronize(void) { return OK; }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  REQUIRE(current && strstr(image, ".version"));
  return *module = (CUmodule)image, OK;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  const char *entry = strstr((const char *)module, ".entry ");
  REQUIRE(entry && strncmp(entry + strlen(".entry "), name, strlen(name)) == 0);
  return *function = (CUfunction)entry, OK;
}

CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t bytes) {
  REQUIRE(current && !allocated && bytes <= 256 << 20);
  return allocated = bytes, *pointer = BASE, OK;
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
  REQUIRE(to == BASE && count * 4 <= allocated);
  return OK;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
  REQUIRE(to == BASE && bytes <= allocated);
  return content = *(const float *)from, OK;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
  REQUIRE(from == BASE && bytes <= allocated);
  for (size_t i = 0; i < bytes / sizeof content; i++) ((float *)to)[i] = content;
  return OK;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters, void **extra) {
  const size_t count = *(unsigned *)parameters[1];
  REQUIRE(function && *(CUdeviceptr *)parameters[0] == BASE && count * sizeof content <= allocated && !extra);
  REQUIRE(block_x * block_y * block_z <= 1024 && (size_t)grid_x * block_x >= count);
  for (unsigned step = 0; step < 4 * *(unsigned *)parameters[2]; step++) content = content / 2 + 1;
  return usleep(1000), OK;
}
