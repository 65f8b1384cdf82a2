// An LD_PRELOAD library that times each NVML call of a program, and forwards the call unchanged. symbols.h has a TRACE line for
// each function that the collector imports. Each call appends a line to the file in GPU_CHECK_TRACE, with the fields that calls.go
// parses.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

// Every argument and result in nvml.h is an integer or a pointer, so one signature forwards them all.
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, uintptr_t h
#define ARGUMENTS a, b, c, d, e, f, g, h
typedef uintptr_t function(PARAMETERS);

enum { MAX_GPUS = 1024 };

static int out = -1;
static uintptr_t handles[MAX_GPUS];
// The probe reads one GPU at a time, so a call with no GPU handle, or with a MIG handle, is attributed to the last GPU.
static int gpu = -1;
// Calls that NVML makes to itself count as part of the outer call.
static __thread int in_call;

__attribute__((constructor)) static void open_trace(void) {
  const char *path = getenv("GPU_CHECK_TRACE");
  if (path) out = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
}

static long long nanoseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long voluntary_switches(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

static function *find(const char *name) {
  void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_NOLOAD);
  function *real = library ? (function *)dlsym(library, name) : NULL;
  if (!real) {
    // Exit as the dynamic loader would for a missing symbol.
    fprintf(stderr, "undefined symbol: %s\n", name);
    _exit(127);
  }
  return real;
}

static void track_gpu(const char *name, int result, uintptr_t first, uintptr_t second) {
  if (strstr(name, "DeviceGetHandleByIndex") && (unsigned)first < MAX_GPUS) {
    gpu = (unsigned)first;
    if (result == 0) handles[gpu] = *(uintptr_t *)second;
  } else if (strstr(name, "nvmlDevice") || strstr(name, "nvmlGpm")) {
    for (int i = 0; i < MAX_GPUS && first; i++)
      if (handles[i] == first) gpu = i;
  }
}

__attribute__((noinline)) static uintptr_t trace(const char *name, function **real, PARAMETERS) {
  if (!*real) *real = find(name);
  if (in_call) return (*real)(ARGUMENTS);

  in_call = 1;
  const long switches_before = voluntary_switches();
  const long long at = nanoseconds(CLOCK_REALTIME), cpu_before = nanoseconds(CLOCK_THREAD_CPUTIME_ID), began = nanoseconds(CLOCK_MONOTONIC);
  const uintptr_t result = (*real)(ARGUMENTS);
  const long long took = nanoseconds(CLOCK_MONOTONIC) - began, cpu = nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
  const long switches = voluntary_switches() - switches_before;
  in_call = 0;

  track_gpu(name, result, a, b);
  dprintf(out, "%s %d %lld %lld %lld %ld %d\n", name, gpu, at, took, cpu, switches, (int)result);
  return result;
}

#define TRACE(name)                         \
  uintptr_t name(PARAMETERS) {              \
    static function *real;                  \
    return trace(#name, &real, ARGUMENTS);  \
  }
#include "symbols.h"
