// Keeps the first visible GPU busy until the process is killed, and prints a line for each batch of work. A batch is several short
// kernels between two copies, so that any call that blocks the driver lowers the rate.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

// 256 MiB of floats is more than any GPU's cache holds. A copy is 1 MiB.
enum { VALUES = 64 << 20, COPIED = 256 << 10, BLOCK = 256, STEPS = 128, LAUNCHES = 8 };

__asm__(".pushsection .rodata\nptx: .incbin \"load.ptx\"\n.byte 0\n.popsection");
extern const char ptx[] __attribute__((visibility("hidden")));

#define MEMBER(name, ...) CUresult (*name)(__VA_ARGS__);
static struct {
  DRIVER_API(MEMBER)
} driver;

static void fail(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  exit(1);
}

static void check(const char *call, CUresult result) {
  if (result == 0) return;
  const char *name = NULL;
  driver.cuGetErrorName(result, &name);
  fail(call, name ? name : "an error that the driver cannot name");
}

#define CALL(name, ...) check(#name, driver.name(__VA_ARGS__))

static void open_driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) fail("the CUDA driver cannot be loaded", dlerror());
#define FIND(name, ...) \
  if (!(driver.name = dlsym(library, #name))) fail("the CUDA driver is too old", dlerror());
  DRIVER_API(FIND)
}

int main(void) {
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr values;
  open_driver();
  CALL(cuInit, 0);
  CALL(cuDeviceGet, &device, 0);
  CALL(cuDevicePrimaryCtxRetain, &context, device);
  CALL(cuCtxSetCurrent, context);
  CALL(cuModuleLoadData, &module, ptx);
  CALL(cuModuleGetFunction, &kernel, module, "converge");
  CALL(cuMemAlloc_v2, &values, VALUES * sizeof(float));
  CALL(cuMemsetD32_v2, values, 0, VALUES);

  static float copied[COPIED];
  unsigned count = VALUES, steps = STEPS;
  void *parameters[] = {&values, &count, &steps};
  for (;;) {
    memset(copied, 0, sizeof copied);
    CALL(cuMemcpyHtoD_v2, values, copied, sizeof copied);
    for (int i = 0; i < LAUNCHES; i++) CALL(cuLaunchKernel, kernel, VALUES / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, parameters, NULL);
    CALL(cuCtxSynchronize);
    CALL(cuMemcpyDtoH_v2, copied, values, sizeof copied);
    if (copied[0] != 2 || copied[COPIED - 1] != 2) fail("the kernel ran", "its result is wrong");
    if (puts("batch") == EOF || fflush(stdout) == EOF) return 1;
  }
}
