// The part of the CUDA driver API that the load uses, so that no CUDA toolkit is needed to build it. The names are the ones that
// libcuda.so.1 exports: cuda.h maps cuMemAlloc to cuMemAlloc_v2.
#pragma once
#include <stddef.h>

// With -include cuda.h, the compiler checks the stand-in, and therefore this list, against NVIDIA's declarations.
#ifndef CUDA_VERSION
typedef int CUresult;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
#endif

#define DRIVER_API(X)                                                                                          \
  X(cuGetErrorName, CUresult error, const char **name)                                                         \
  X(cuInit, unsigned flags)                                                                                    \
  X(cuDeviceGet, CUdevice *device, int ordinal)                                                                \
  X(cuDevicePrimaryCtxRetain, CUcontext *context, CUdevice device)                                             \
  X(cuCtxSetCurrent, CUcontext context)                                                                        \
  X(cuCtxSynchronize, void)                                                                                    \
  X(cuModuleLoadData, CUmodule *module, const void *image)                                                     \
  X(cuModuleGetFunction, CUfunction *function, CUmodule module, const char *name)                              \
  X(cuMemAlloc_v2, CUdeviceptr *pointer, size_t bytes)                                                         \
  X(cuMemsetD32_v2, CUdeviceptr to, unsigned value, size_t count)                                              \
  X(cuMemcpyHtoD_v2, CUdeviceptr to, const void *from, size_t bytes)                                           \
  X(cuMemcpyDtoH_v2, void *to, CUdeviceptr from, size_t bytes)                                                 \
  X(cuLaunchKernel, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,  \
    unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters, void **extra)
