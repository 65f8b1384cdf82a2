// A stand-in for libnvidia-ml.so.1 that reads its results from a scenario. It is compiled against NVIDIA's own header, so the
// compiler checks its types.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "scenario.h"

enum { SLOTS = 7 };

// A handle is the address of the element for a GPU or MIG instance.
static char gpus[FIRST_INSTANCE + 256 * SLOTS];
#define INDEX(device) ((int)((char *)(device).handle - gpus))

// ANSWER returns from the function if the call fails. Otherwise it stores the values in `answer`.
#define ANSWER(gpu, call, first, second)                   \
  char answer[ANSWER_SIZE];                                \
  const int code = lookup_call(gpu, call, first, second, answer); \
  if (code != NVML_SUCCESS) return code

#define SCAN(gpu, call, first, second, ...) \
  ANSWER(gpu, call, first, second);         \
  sscanf(answer, __VA_ARGS__);              \
  return NVML_SUCCESS

#define GETTER(call, type, format) \
  nvmlReturn_t nvmlDevice##call(nvmlDevice_t d, type *out) { SCAN(INDEX(d), #call, ANY, ANY, format, out); }

#define GETTER_OF(call, argument, type, format) \
  nvmlReturn_t nvmlDevice##call(nvmlDevice_t d, argument a, type *out) { SCAN(INDEX(d), #call, a, ANY, format, out); }

#define TEXT(gpu, call)                       \
  ANSWER(gpu, call, ANY, ANY);                \
  snprintf(out, size, "%s", answer);          \
  return NVML_SUCCESS

typedef unsigned long long u64;

nvmlReturn_t nvmlInit_v2(void) {
  // Real libraries may print to standard output, which must not corrupt the probe's messages to its parent.
  puts("stand-in NVML: every reading is simulated");
  fflush(stdout);
  ANSWER(NO_GPU, "Init", ANY, ANY);
  return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t code) { return "simulated"; }
nvmlReturn_t nvmlSystemGetDriverVersion(char *out, unsigned size) { TEXT(NO_GPU, "GetDriverVersion"); }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *out) { SCAN(NO_GPU, "GetCount", ANY, ANY, "%u", out); }
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t d, char *out, unsigned size) { TEXT(INDEX(d), "GetUUID"); }
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t d, char *out, unsigned size) { TEXT(INDEX(d), "GetName"); }
nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t d, char *out, unsigned size) { TEXT(INDEX(d), "GetSerial"); }
nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t d, char *out, unsigned size) { TEXT(INDEX(d), "GetVbiosVersion"); }

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *d) {
  ANSWER(index, "GetHandleByIndex", ANY, ANY);
  d->handle = (void *)&gpus[index];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t d, nvmlPciInfo_t *out) {
  SCAN(INDEX(d), "GetPciInfo", ANY, ANY, "%x:%x:%x", &out->domain, &out->bus, &out->device);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t d, unsigned *current, unsigned *pending) {
  SCAN(INDEX(d), "GetMigMode", ANY, ANY, "%u", current);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t d, unsigned slot, nvmlDevice_t *instance) {
  ANSWER(INDEX(d), "GetMigDeviceHandleByIndex", slot, ANY);
  instance->handle = (void *)&gpus[FIRST_INSTANCE + INDEX(d) * SLOTS + slot];
  return NVML_SUCCESS;
}

GETTER(GetMaxMigDeviceCount, unsigned, "%u")
GETTER(GetGpuInstanceId, unsigned, "%u")
GETTER(GetArchitecture, unsigned, "%u")
GETTER(GetMinorNumber, unsigned, "%u")
GETTER(GetPowerUsage, unsigned, "%u")
GETTER(GetEnforcedPowerLimit, unsigned, "%u")
GETTER(GetTotalEnergyConsumption, u64, "%llu")
GETTER(GetFanSpeed, unsigned, "%u")
GETTER(GetCurrPcieLinkGeneration, unsigned, "%u")
GETTER(GetMaxPcieLinkGeneration, unsigned, "%u")
GETTER(GetCurrPcieLinkWidth, unsigned, "%u")
GETTER(GetMaxPcieLinkWidth, unsigned, "%u")
GETTER(GetPcieReplayCounter, unsigned, "%u")
GETTER(GetCurrentClocksEventReasons, u64, "%llx")
GETTER(GetCurrentClocksThrottleReasons, u64, "%llx")
GETTER(GetSupportedEventTypes, u64, "%llx")
GETTER(GetRetiredPagesPendingStatus, nvmlEnableState_t, "%u")
GETTER_OF(GetTemperature, nvmlTemperatureSensors_t, unsigned, "%u")
GETTER_OF(GetTemperatureThreshold, nvmlTemperatureThresholds_t, unsigned, "%u")
GETTER_OF(GetClockInfo, nvmlClockType_t, unsigned, "%u")
GETTER_OF(GetMaxClockInfo, nvmlClockType_t, unsigned, "%u")
GETTER_OF(GetNvLinkRemoteDeviceType, unsigned, nvmlIntNvLinkDeviceType_t, "%u")
GETTER_OF(GetPcieThroughput, nvmlPcieUtilCounter_t, unsigned, "%u")
GETTER_OF(GetNvLinkState, unsigned, nvmlEnableState_t, "%u")

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t d, nvmlTemperature_t *out) {
  if (out->version != nvmlTemperature_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  SCAN(INDEX(d), "GetTemperature", out->sensorType, ANY, "%d", &out->temperature);
}

nvmlReturn_t nvmlDeviceGetMarginTemperature(nvmlDevice_t d, nvmlMarginTemperature_t *out) {
  SCAN(INDEX(d), "GetMarginTemperature", ANY, ANY, "%d", &out->marginTemperature);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t d, nvmlUtilization_t *out) {
  SCAN(INDEX(d), "GetUtilizationRates", ANY, ANY, "%u %u", &out->gpu, &out->memory);
}

nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t d, unsigned *out, unsigned *period) {
  SCAN(INDEX(d), "GetEncoderUtilization", ANY, ANY, "%u", out);
}

nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t d, unsigned *out, unsigned *period) {
  SCAN(INDEX(d), "GetDecoderUtilization", ANY, ANY, "%u", out);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t d, nvmlMemory_t *out) {
  SCAN(INDEX(d), "GetMemoryInfo", ANY, ANY, "%llu %llu %llu", &out->total, &out->used, &out->free);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t d, nvmlMemory_v2_t *out) {
  if (out->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  SCAN(INDEX(d), "GetMemoryInfo_v2", ANY, ANY, "%llu %llu %llu %llu", &out->total, &out->used, &out->free, &out->reserved);
}

nvmlReturn_t nvmlDeviceGetViolationStatus(nvmlDevice_t d, nvmlPerfPolicyType_t policy, nvmlViolationTime_t *out) {
  SCAN(INDEX(d), "GetViolationStatus", policy, ANY, "%llu", &out->violationTime);
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t d, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter, u64 *out) {
  SCAN(INDEX(d), "GetTotalEccErrors", type, counter, "%llu", out);
}

nvmlReturn_t nvmlDeviceGetNvLinkErrorCounter(nvmlDevice_t d, unsigned link, nvmlNvLinkErrorCounter_t counter, u64 *out) {
  SCAN(INDEX(d), "GetNvLinkErrorCounter", counter, link, "%llu", out);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t d, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed) {
  SCAN(INDEX(d), "GetRemappedRows", ANY, ANY, "%u %u %u %u", corrected, uncorrected, pending, failed);
}

nvmlReturn_t nvmlDeviceGetRetiredPages(nvmlDevice_t d, nvmlPageRetirementCause_t cause, unsigned *count, u64 *addresses) {
  ANSWER(INDEX(d), "GetRetiredPages", cause, ANY);
  const unsigned room = *count;
  *count = atoi(answer);
  return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t d, nvmlEccSramErrorStatus_t *out) {
  if (out->version != nvmlEccSramErrorStatus_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  SCAN(INDEX(d), "GetSramEccErrorStatus", ANY, ANY, "%u %llu", &out->bThresholdExceeded, &out->volatileUncParity);
}

nvmlReturn_t nvmlDeviceGetRepairStatus(nvmlDevice_t d, nvmlRepairStatus_t *out) {
  if (out->version != nvmlRepairStatus_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  SCAN(INDEX(d), "GetRepairStatus", ANY, ANY, "%u %u", &out->bChannelRepairPending, &out->bTpcRepairPending);
}

nvmlReturn_t nvmlDeviceGetUnrepairableMemoryFlag_v1(nvmlDevice_t d, nvmlUnrepairableMemoryStatus_v1_t *out) {
  SCAN(INDEX(d), "GetUnrepairableMemoryFlag_v1", ANY, ANY, "%u", &out->bUnrepairableMemory);
}

// The answer is the state, the status, the health mask and the summary. The argument is the version.
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t d, nvmlGpuFabricInfoV_t *info) {
  if (info->version == nvmlGpuFabricInfo_v2) {
    nvmlGpuFabricInfo_v2_t *out = (void *)info;
    SCAN(INDEX(d), "GetGpuFabricInfo", 2, ANY, "%hhu %u %x", &out->state, &out->status, &out->healthMask);
  }
  if (info->version != nvmlGpuFabricInfo_v3) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  nvmlGpuFabricInfo_v3_t *out = (void *)info;
  SCAN(INDEX(d), "GetGpuFabricInfo", 3, ANY, "%hhu %u %x %hhu", &out->state, &out->status, &out->healthMask, &out->healthSummary);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t d, nvmlGpuFabricInfo_t *out) {
  SCAN(INDEX(d), "GetGpuFabricInfo", 1, ANY, "%hhu %u", &out->state, &out->status);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t d, int count, nvmlFieldValue_t *fields) {
  ANSWER(INDEX(d), "GetFieldValues", ANY, ANY);
  for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
    // The real driver does not zero the fields that it leaves unset.
    memset(&field->value, 0xa5, sizeof field->value);
    if ((field->nvmlReturn = lookup_call(INDEX(d), "Field", field->fieldId, field->scopeId, answer)) != NVML_SUCCESS) continue;
    const u64 value = strtoull(answer + (answer[0] == '?'), NULL, 10);
    if (answer[0] == '?') field->value.ullVal = value;
    else if (answer[0] == '-') field->valueType = NVML_VALUE_TYPE_SIGNED_INT, field->value.siVal = (int)value;
    else if (value >> 32) field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG, field->value.ullVal = value;
    else field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT, field->value.uiVal = value;
  }
  return NVML_SUCCESS;
}

// next_use reads one "PID" or "PID:NUMBER" of an answer, and returns whether there was one.
static int next_use(char **at, unsigned *pid, u64 *number) {
  char *start = *at;
  *pid = strtoul(start, at, 10);
  *number = **at == ':' ? strtoull(*at + 1, at, 10) : 0;
  return *at != start;
}

static nvmlReturn_t list_processes(nvmlDevice_t d, const char *call, unsigned *count, nvmlProcessInfo_t *processes) {
  ANSWER(INDEX(d), call, ANY, ANY);
  const unsigned room = *count;
  unsigned pid;
  u64 bytes;
  *count = 0;
  for (char *at = answer; next_use(&at, &pid, &bytes); ++*count)
    if (*count < room) processes[*count] = (nvmlProcessInfo_t){.pid = pid, .usedGpuMemory = bytes};
  return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t d, unsigned *count, nvmlProcessInfo_t *processes) {
  return list_processes(d, "GetComputeRunningProcesses", count, processes);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t d, unsigned *count, nvmlProcessInfo_t *processes) {
  return list_processes(d, "GetGraphicsRunningProcesses", count, processes);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t d, nvmlProcessUtilizationSample_t *samples, unsigned *count, u64 seen) {
  ANSWER(INDEX(d), "GetProcessUtilization", ANY, ANY);
  const unsigned room = samples ? *count : 0;
  if (!samples) answer[strcspn(answer, "+")] = 0;
  unsigned pid;
  u64 percent;
  *count = 0;
  for (char *at = answer; next_use(&at, &pid, &percent); ++*count)
    if (*count < room) samples[*count] = (nvmlProcessUtilizationSample_t){.pid = pid, .smUtil = percent, .timeStamp = seen + 1};
  return *count == 0 ? NVML_ERROR_NOT_FOUND : *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

struct sample {
  int gpu, scope;
  double at;
};

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t d, nvmlGpmSupport_t *out) {
  SCAN(INDEX(d), "GpmQueryDeviceSupport", ANY, ANY, "%u", &out->isSupportedDevice);
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *out) {
  out->handle = calloc(1, sizeof(struct sample));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t d, nvmlGpmSample_t sample) {
  ANSWER(INDEX(d), "GpmSampleGet", ANY, ANY);
  *(struct sample *)sample.handle = (struct sample){INDEX(d), 0, seconds()};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t d, unsigned gpu_instance, nvmlGpmSample_t sample) {
  ANSWER(INDEX(d), "GpmMigSampleGet", gpu_instance, ANY);
  *(struct sample *)sample.handle = (struct sample){INDEX(d), gpu_instance, seconds()};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  free(sample.handle);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *query) {
  const struct sample *earlier = (void *)query->sample1.handle, *later = (void *)query->sample2.handle;
  if (earlier->at == 0 || later->at - earlier->at < 0.1) return NVML_ERROR_INVALID_ARGUMENT;
  ANSWER(later->gpu, "GpmMetricsGet", ANY, ANY);
  for (nvmlGpmMetric_t *metric = query->metrics; metric < query->metrics + query->numMetrics; metric++) {
    metric->nvmlReturn = lookup_call(later->gpu, "Field", 1000 + metric->metricId, later->scope, answer);
    metric->value = atof(answer);
  }
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set) {
  int gpu;
  u64 xid, type;
  next_xid(&gpu, &xid, &type);
  set->handle = (void *)gpus;
  return NVML_SUCCESS;
}

static u64 registered_types;

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t d, u64 types, nvmlEventSet_t set) {
  ANSWER(INDEX(d), "RegisterEvents", ANY, ANY);
  registered_types |= types;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned timeout_ms) {
  for (double left = timeout_ms, end = seconds() + left / 1e3; left > 0; left = (end - seconds()) * 1e3) {
    int gpu;
    if (next_xid(&gpu, &event->eventData, &event->eventType)) {
      if (!(event->eventType & registered_types)) continue;
      int part = gpu - 1000;
      event->device.handle = (void *)&gpus[part < 0 ? gpu : part / 7];
      event->gpuInstanceId = part < 0 ? 0xFFFFFFFF : part % 7 + 1;
      return NVML_SUCCESS;
    }
    ANSWER(NO_GPU, "EventSetWait", ANY, ANY);
    await_change(left + 1);
  }
  return NVML_ERROR_TIMEOUT;
}
