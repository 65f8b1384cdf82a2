// A library that is preloaded in front of the real OpenCL, and injects faults.
//
// SHIM_FAULT_N is the fault of device N, which counts from 0, and SHIM_PROPERTY_N_P is its property P in hex.
// A fault happens after SHIM_AFTER_N calls that it could have happened in. A process may open one device.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_DEVICES = 16, ALLOCATION_FAILURE = -4 };

// REAL is the real library's version of a function in this file.
#define REAL(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))

static void *devices[MAX_DEVICES];
static int opened = -1;
// first_argument is the last value that was given as a kernel's first argument.
static void *first_argument;

static int position(void *device) {
	for (int i = 0; i < MAX_DEVICES; i++)
		if (devices[i] == device) return i;
	return -1;
}

static const char *setting(const char *format, int device, unsigned property) {
	char name[64];
	snprintf(name, sizeof name, format, device, property);
	return getenv(name) ?: "";
}

static int has(const char *fault) { return !strcmp(setting("SHIM_FAULT_%d", opened, 0), fault); }

// due is true for one call only.
static int due(const char *fault) {
	static int calls;
	return has(fault) && calls++ == atoi(setting("SHIM_AFTER_%d", opened, 0));
}

static double now(void) {
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int32_t clGetDeviceIDs(void *platform, uint64_t types, uint32_t room, void **handles, uint32_t *count) {
	int32_t status = REAL(clGetDeviceIDs)(platform, types, room, handles, count);
	if (!status && handles && room <= MAX_DEVICES) memcpy(devices, handles, room * sizeof *handles);
	return status;
}

int32_t clGetDeviceInfo(void *device, uint32_t property, size_t room, unsigned char *into, size_t *size) {
	const char *hex = setting("SHIM_PROPERTY_%d_%u", position(device), property);
	if (!*hex) return REAL(clGetDeviceInfo)(device, property, room, into, size);
	if (size) *size = strlen(hex) / 2;
	for (size_t i = 0; i < room && hex[2 * i]; i++) sscanf(hex + 2 * i, "%2hhx", &into[i]);
	return 0;
}

void *clCreateContext(void *properties, uint32_t count, void **handles, void *notify, void *data, int32_t *status) {
	opened = position(handles[0]);
	FILE *log = fopen(getenv("SHIM_LOG"), "a");
	fprintf(log, "%d %d %s\n", opened, getpid(), getenv("CUDA_VISIBLE_DEVICES") ?: "-");
	fclose(log);
	return REAL(clCreateContext)(properties, count, handles, notify, data, status);
}

void *clCreateBuffer(void *context, uint64_t flags, size_t size, void *host, int32_t *status) {
	if (!due("refuse_allocation")) return REAL(clCreateBuffer)(context, flags, size, host, status);
	*status = ALLOCATION_FAILURE;
	return NULL;
}

int32_t clSetKernelArg(void *kernel, uint32_t index, size_t size, void **value) {
	if (index == 0) first_argument = *value;
	return REAL(clSetKernelArg)(kernel, index, size, value);
}

typedef int32_t copy_function(void *queue, void *buffer, uint32_t blocking, size_t offset, size_t size, char *host, uint32_t count, void *wait, void *event);
copy_function clEnqueueWriteBuffer;

int32_t clEnqueueReadBuffer(void *queue, void *buffer, uint32_t blocking, size_t offset, size_t size, char *host, uint32_t count, void *wait, void *event) {
	int32_t status = REAL(clEnqueueReadBuffer)(queue, buffer, 1, offset, size, host, count, wait, event);
	if (due("flip_result")) host[size - 1] ^= 1;
	return status;
}

int32_t clFinish(void *queue);

static void flip_in_memory(void *queue, void *buffer) {
	const size_t offset = 5 << 20;
	char byte;
	REAL(clEnqueueReadBuffer)(queue, buffer, 1, offset, 1, &byte, 0, NULL, NULL);
	byte ^= 0x10;
	REAL(clEnqueueWriteBuffer)(queue, buffer, 1, offset, 1, &byte, 0, NULL, NULL);
}

int32_t clEnqueueNDRangeKernel(void *queue, void *kernel, uint32_t dimensions, void *offset, void *items, void *group, uint32_t count, void *wait, void *event) {
	static void *first_block;
	first_block = first_block ?: first_argument;
	if (due("crash")) *(volatile int *)8 = 0;
	if (due("hang"))
		for (;;) pause();
	if (due("skip_kernel")) return 0;

	double began = now();
	int32_t status = REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, items, group, count, wait, event);
	if (has("slow")) {
		REAL(clFinish)(queue);
		usleep(2e6 * (now() - began));
	}
	// Only the memory patterns use more than the first block.
	if (first_argument != first_block && due("flip_memory")) flip_in_memory(queue, first_argument);
	return status;
}
