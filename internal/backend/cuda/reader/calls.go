//go:build linux && cgo

package reader

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// call is a plain NVML call. It is made only if nothing before it gave its
// sensor, so a later row is the fallback of an earlier one or of a field.
type call struct {
	sensor device.Sensor
	symbol string
	read   func(nvml.Device, *sheet) nvml.Return
	unless func(*sheet) bool
}

// gpuCalls must never hold nvmlDeviceGetPcieThroughput, which sleeps for 20 ms.
var gpuCalls = []call{
	scalar(device.Temperature, "nvmlDeviceGetTemperatureV", plain, func(d nvml.Device) (int32, nvml.Return) {
		temperature, ret := d.GetTemperatureV().V1()
		return temperature.Temperature, ret
	}),
	scalar(device.Temperature, "nvmlDeviceGetTemperature", plain, of(nvml.Device.GetTemperature, nvml.TEMPERATURE_GPU)),
	scalar(device.TemperatureMargin, "nvmlDeviceGetMarginTemperature", plain, func(d nvml.Device) (int32, nvml.Return) {
		margin, ret := d.GetMarginTemperature()
		return margin.MarginTemperature, ret
	}),
	threshold(device.TemperatureOperatingLimit, nvml.TEMPERATURE_THRESHOLD_GPU_MAX),
	threshold(device.TemperatureSlowdownLimit, nvml.TEMPERATURE_THRESHOLD_SLOWDOWN),
	threshold(device.TemperatureShutdownLimit, nvml.TEMPERATURE_THRESHOLD_SHUTDOWN),
	threshold(device.MemoryTemperatureOperatingLimit, nvml.TEMPERATURE_THRESHOLD_MEM_MAX),

	scalar(device.PowerDraw, "nvmlDeviceGetPowerUsage", milli, nvml.Device.GetPowerUsage),
	scalar(device.PowerLimit, "nvmlDeviceGetEnforcedPowerLimit", milli, nvml.Device.GetEnforcedPowerLimit),
	scalar(device.Energy, "nvmlDeviceGetTotalEnergyConsumption", milli, nvml.Device.GetTotalEnergyConsumption),

	{sensor: device.ComputeUtilization, symbol: "nvmlDeviceGetUtilizationRates", read: readUtilization},
	codec(device.EncoderUtilization, "nvmlDeviceGetEncoderUtilization", nvml.Device.GetEncoderUtilization),
	codec(device.DecoderUtilization, "nvmlDeviceGetDecoderUtilization", nvml.Device.GetDecoderUtilization),

	scalar(device.FanSpeed, "nvmlDeviceGetFanSpeed", percent, nvml.Device.GetFanSpeed),
	scalar(device.GraphicsClock, "nvmlDeviceGetClockInfo", mega, of(nvml.Device.GetClockInfo, nvml.CLOCK_GRAPHICS)),
	scalar(device.MemoryClock, "nvmlDeviceGetClockInfo", mega, of(nvml.Device.GetClockInfo, nvml.CLOCK_MEM)),

	scalar(device.PCIeGeneration, "nvmlDeviceGetCurrPcieLinkGeneration", plain, nvml.Device.GetCurrPcieLinkGeneration),
	scalar(device.PCIeMaxGeneration, "nvmlDeviceGetMaxPcieLinkGeneration", plain, nvml.Device.GetMaxPcieLinkGeneration),
	scalar(device.PCIeWidth, "nvmlDeviceGetCurrPcieLinkWidth", plain, nvml.Device.GetCurrPcieLinkWidth),
	scalar(device.PCIeMaxWidth, "nvmlDeviceGetMaxPcieLinkWidth", plain, nvml.Device.GetMaxPcieLinkWidth),
	scalar(device.PCIeReplays, "nvmlDeviceGetPcieReplayCounter", plain, nvml.Device.GetPcieReplayCounter),

	throttleReasons("nvmlDeviceGetCurrentClocksEventReasons", nvml.Device.GetCurrentClocksEventReasons),
	throttleReasons("nvmlDeviceGetCurrentClocksThrottleReasons", nvml.Device.GetCurrentClocksThrottleReasons),
	violation(device.PowerCapTime, nvml.PERF_POLICY_POWER),
	violation(device.SyncBoostTime, nvml.PERF_POLICY_SYNC_BOOST),
	violation(device.SoftwareThermalSlowdownTime, nvml.PERF_POLICY_THERMAL),

	ecc(device.CorrectedErrors, nvml.MEMORY_ERROR_TYPE_CORRECTED),
	ecc(device.UncorrectedErrors, nvml.MEMORY_ERROR_TYPE_UNCORRECTED),
	{sensor: device.RowRemapPending, symbol: "nvmlDeviceGetRemappedRows", read: readRemappedRows},
	retiredPages(device.PagesRetiredCorrected, nvml.PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS),
	retiredPages(device.PagesRetiredUncorrected, nvml.PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR),
	scalar(device.PageRetirementPending, "nvmlDeviceGetRetiredPagesPendingStatus", plain, nvml.Device.GetRetiredPagesPendingStatus),
}

// memoryCalls are also a MIG instance's.
var memoryCalls = []call{
	// The first version counts the driver's reserve as used, and the second fails under WSL.
	{sensor: device.MemoryTotal, symbol: "nvmlDeviceGetMemoryInfo_v2", read: func(d nvml.Device, to *sheet) nvml.Return {
		memory, ret := d.GetMemoryInfo_v2()
		return putMemory(to, nvml.Memory{Total: memory.Total, Free: memory.Free, Used: memory.Used}, ret)
	}},
	{sensor: device.MemoryTotal, symbol: "nvmlDeviceGetMemoryInfo", read: func(d nvml.Device, to *sheet) nvml.Return {
		memory, ret := d.GetMemoryInfo()
		return putMemory(to, memory, ret)
	}},
}

type number interface {
	~int | ~int32 | ~uint32 | ~uint64
}

func scalar[N number](sensor device.Sensor, symbol string, u unit, get func(nvml.Device) (N, nvml.Return)) call {
	return call{sensor: sensor, symbol: symbol, read: func(d nvml.Device, to *sheet) nvml.Return {
		value, ret := get(d)
		if ret == nvml.SUCCESS {
			to.put(sensor, u.convert(float64(value)))
		}
		return ret
	}}
}

// of binds a getter's argument.
func of[A any, N number](get func(nvml.Device, A) (N, nvml.Return), argument A) func(nvml.Device) (N, nvml.Return) {
	return func(d nvml.Device) (N, nvml.Return) { return get(d, argument) }
}

// threshold is not asked of a GPU that gives its limits as margins: depending on
// the driver, it would answer with those margins as if they were temperatures.
func threshold(sensor device.Sensor, which nvml.TemperatureThresholds) call {
	c := scalar(sensor, "nvmlDeviceGetTemperatureThreshold", plain, of(nvml.Device.GetTemperatureThreshold, which))
	c.unless = func(s *sheet) bool { return s.has[device.MarginSlowdownLimit] || s.has[device.TemperatureMargin] }
	return c
}

func codec(sensor device.Sensor, symbol string, get func(nvml.Device) (uint32, uint32, nvml.Return)) call {
	return scalar(sensor, symbol, percent, func(d nvml.Device) (uint32, nvml.Return) {
		utilization, _, ret := get(d)
		return utilization, ret
	})
}

func violation(sensor device.Sensor, policy nvml.PerfPolicyType) call {
	return scalar(sensor, "nvmlDeviceGetViolationStatus", nano, func(d nvml.Device) (uint64, nvml.Return) {
		status, ret := d.GetViolationStatus(policy)
		return status.ViolationTime, ret
	})
}

func ecc(sensor device.Sensor, kind nvml.MemoryErrorType) call {
	return scalar(sensor, "nvmlDeviceGetTotalEccErrors", plain, func(d nvml.Device) (uint64, nvml.Return) {
		return d.GetTotalEccErrors(kind, nvml.VOLATILE_ECC)
	})
}

func retiredPages(sensor device.Sensor, cause nvml.PageRetirementCause) call {
	return scalar(sensor, "nvmlDeviceGetRetiredPages", plain, func(d nvml.Device) (int, nvml.Return) {
		pages, ret := d.GetRetiredPages(cause)
		return len(pages), ret
	})
}

func readUtilization(d nvml.Device, to *sheet) nvml.Return {
	rates, ret := d.GetUtilizationRates()
	if ret == nvml.SUCCESS {
		to.put(device.ComputeUtilization, percent.convert(float64(rates.Gpu)))
		to.put(device.MemoryActivity, percent.convert(float64(rates.Memory)))
	}
	return ret
}

func putMemory(to *sheet, memory nvml.Memory, ret nvml.Return) nvml.Return {
	if ret == nvml.SUCCESS {
		to.put(device.MemoryTotal, float64(memory.Total))
		to.put(device.MemoryUsed, float64(memory.Used))
		to.put(device.MemoryFree, float64(memory.Free))
	}
	return ret
}

func readRemappedRows(d nvml.Device, to *sheet) nvml.Return {
	corrected, uncorrected, pending, failed, ret := d.GetRemappedRows()
	if ret == nvml.SUCCESS {
		to.put(device.RowsRemappedCorrected, float64(corrected))
		to.put(device.RowsRemappedUncorrected, float64(uncorrected))
		to.putFlag(device.RowRemapPending, pending)
		to.putFlag(device.RowRemapFailed, failed)
	}
	return ret
}
