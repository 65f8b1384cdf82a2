// A stand-in libOpenCL.so.1 that reads its results from the file "scenario" in its directory. Each line has the form
//
//   PLATFORM DEVICE PROPERTY HEX
//
// The numbers start at 1, and DEVICE is 0 for the platform itself. Property 0 injects a failure into the call that lists devices
// or platforms: 'h' to hang, 'c' to crash, or an error code.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INVALID_VALUE = -30, DEVICE_NOT_FOUND = -1, PLATFORM_NOT_FOUND = -1001 };
enum { MAX_PLATFORMS = 8, MAX_DEVICES = 128 };

struct value {
	unsigned property;
	size_t size;
	unsigned char bytes[256];
	struct value *next;
};

// A handle is the address of its list of values.
static struct value *objects[MAX_PLATFORMS + 1][MAX_DEVICES + 1];

static FILE *open_beside(const char *name, const char *mode) {
	Dl_info self;
	char path[4096];
	dladdr(objects, &self);
	snprintf(path, sizeof path, "%s/%s", dirname(strdupa(self.dli_fname)), name);
	FILE *file = fopen(path, mode);
	if (!file) abort();
	return file;
}

__attribute__((constructor)) static void load(void) {
	FILE *file = open_beside("scenario", "r");
	unsigned platform, device, property;
	char hex[513];
	while (fscanf(file, "%u %u %u %512s", &platform, &device, &property, hex) == 4) {
		if (platform > MAX_PLATFORMS || device > MAX_DEVICES) abort();
		struct value *value = malloc(sizeof *value);
		*value = (struct value){.property = property, .size = strlen(hex) / 2, .next = objects[platform][device]};
		for (size_t i = 0; i < value->size; i++) sscanf(hex + 2 * i, "%2hhx", &value->bytes[i]);
		objects[platform][device] = value;
	}
	fclose(file);

	file = open_beside("loads", "a");
	fprintf(file, "%d\n", getpid());
	fclose(file);
	// Real drivers may print to standard output.
	puts("stand-in OpenCL loaded");
	fflush(stdout);
}

static struct value *find(struct value *value, unsigned property) {
	while (value && value->property != property) value = value->next;
	return value;
}

static int32_t injected_failure(struct value *values) {
	struct value *value = find(values, 0);
	int32_t code = 0;
	if (!value) return code;
	if (value->size == sizeof code) memcpy(&code, value->bytes, sizeof code);
	else if (value->bytes[0] == 'c') raise(SIGSEGV);
	else for (;;) pause();
	return code;
}

int32_t clGetPlatformIDs(uint32_t room, struct value ***handles, uint32_t *count) {
	int32_t code = injected_failure(objects[0][0]);
	if (code) return code;
	for (*count = 0; *count < MAX_PLATFORMS && objects[*count + 1][0]; ++*count)
		if (*count < room) handles[*count] = &objects[*count + 1][0];
	return *count ? 0 : PLATFORM_NOT_FOUND;
}

int32_t clGetDeviceIDs(struct value **platform, uint64_t types, uint32_t room, struct value ***handles, uint32_t *count) {
	int32_t code = injected_failure(*platform);
	if (code) return code;
	for (*count = 0; *count < MAX_DEVICES && platform[*count + 1]; ++*count)
		if (*count < room) handles[*count] = &platform[*count + 1];
	return *count ? 0 : DEVICE_NOT_FOUND;
}

int32_t clGetDeviceInfo(struct value **object, uint32_t property, size_t room, void *into, size_t *size) {
	struct value *value = find(*object, property);
	if (!value || (into && room < value->size)) return INVALID_VALUE;
	if (into) memcpy(into, value->bytes, value->size);
	if (size) *size = value->size;
	return 0;
}

int32_t clGetPlatformInfo(struct value **, uint32_t, size_t, void *, size_t *) __attribute__((alias("clGetDeviceInfo")));
