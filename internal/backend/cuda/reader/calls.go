//go:build linux && cgo

package reader

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// call reads a sensor with its own NVML function. It is made only if the sensor has no reading
// yet, so a row in a table of calls is the fallback for a field or for an earlier row.
type call struct {
	sensor device.Sensor
	symbol string
	read   func(nvml.Device, *readingSet) nvml.Return
	// skipIf is optional. If it returns true, the call is left out of this read.
	skipIf func(*readingSet) bool
}

// gpuCalls must never include nvmlDeviceGetPcieThroughput, which sleeps for 20 ms. [pcieSampler] makes that call.
var gpuCalls = []call{
	scalar(device.Temperature, "nvmlDeviceGetTemperatureV", unscaled, func(d nvml.Device) (int32, nvml.Return) {
		temperature, ret := d.GetTemperatureV().V1()
		return temperature.Temperature, ret
	}),
	scalar(device.Temperature, "nvmlDeviceGetTemperature", unscaled, withArgument(nvml.Device.GetTemperature, nvml.TEMPERATURE_GPU)),
	scalar(device.TemperatureMargin, "nvmlDeviceGetMarginTemperature", unscaled, func(d nvml.Device) (int32, nvml.Return) {
		margin, ret := d.GetMarginTemperature()
		return margin.MarginTemperature, ret
	}),
	temperatureThreshold(device.TemperatureOperatingLimit, nvml.TEMPERATURE_THRESHOLD_GPU_MAX),
	temperatureThreshold(device.TemperatureSlowdownLimit, nvml.TEMPERATURE_THRESHOLD_SLOWDOWN),
	temperatureThreshold(device.TemperatureShutdownLimit, nvml.TEMPERATURE_THRESHOLD_SHUTDOWN),
	temperatureThreshold(device.MemoryTemperatureOperatingLimit, nvml.TEMPERATURE_THRESHOLD_MEM_MAX),

	scalar(device.PowerDraw, "nvmlDeviceGetPowerUsage", milli, nvml.Device.GetPowerUsage),
	scalar(device.PowerLimit, "nvmlDeviceGetEnforcedPowerLimit", milli, nvml.Device.GetEnforcedPowerLimit),
	scalar(device.Energy, "nvmlDeviceGetTotalEnergyConsumption", milli, nvml.Device.GetTotalEnergyConsumption),

	{sensor: device.ComputeUtilization, symbol: "nvmlDeviceGetUtilizationRates", read: readUtilization},
	codecUtilization(device.EncoderUtilization, "nvmlDeviceGetEncoderUtilization", nvml.Device.GetEncoderUtilization),
	codecUtilization(device.DecoderUtilization, "nvmlDeviceGetDecoderUtilization", nvml.Device.GetDecoderUtilization),

	scalar(device.FanSpeed, "nvmlDeviceGetFanSpeed", percent, nvml.Device.GetFanSpeed),
	scalar(device.GraphicsClock, "nvmlDeviceGetClockInfo", mega, withArgument(nvml.Device.GetClockInfo, nvml.CLOCK_GRAPHICS)),
	scalar(device.GraphicsClockLimit, "nvmlDeviceGetMaxClockInfo", mega, withArgument(nvml.Device.GetMaxClockInfo, nvml.CLOCK_GRAPHICS)),
	scalar(device.SMClock, "nvmlDeviceGetClockInfo", mega, withArgument(nvml.Device.GetClockInfo, nvml.CLOCK_SM)),
	scalar(device.MemoryClock, "nvmlDeviceGetClockInfo", mega, withArgument(nvml.Device.GetClockInfo, nvml.CLOCK_MEM)),

	scalar(device.PCIeGeneration, "nvmlDeviceGetCurrPcieLinkGeneration", unscaled, nvml.Device.GetCurrPcieLinkGeneration),
	scalar(device.PCIeMaxGeneration, "nvmlDeviceGetMaxPcieLinkGeneration", unscaled, nvml.Device.GetMaxPcieLinkGeneration),
	scalar(device.PCIeWidth, "nvmlDeviceGetCurrPcieLinkWidth", unscaled, nvml.Device.GetCurrPcieLinkWidth),
	scalar(device.PCIeMaxWidth, "nvmlDeviceGetMaxPcieLinkWidth", unscaled, nvml.Device.GetMaxPcieLinkWidth),
	scalar(device.PCIeReplays, "nvmlDeviceGetPcieReplayCounter", unscaled, nvml.Device.GetPcieReplayCounter),

	throttleReasons("nvmlDeviceGetCurrentClocksEventReasons", nvml.Device.GetCurrentClocksEventReasons),
	throttleReasons("nvmlDeviceGetCurrentClocksThrottleReasons", nvml.Device.GetCurrentClocksThrottleReasons),
	violationTime(device.PowerCapTime, nvml.PERF_POLICY_POWER),
	violationTime(device.SyncBoostTime, nvml.PERF_POLICY_SYNC_BOOST),
	violationTime(device.SoftwareThermalSlowdownTime, nvml.PERF_POLICY_THERMAL),

	eccErrors(device.CorrectedErrors, nvml.MEMORY_ERROR_TYPE_CORRECTED),
	eccErrors(device.UncorrectedErrors, nvml.MEMORY_ERROR_TYPE_UNCORRECTED),
	{sensor: device.RowRemapPending, symbol: "nvmlDeviceGetRemappedRows", read: readRemappedRows},
	retiredPages(device.PagesRetiredCorrected, nvml.PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS),
	retiredPages(device.PagesRetiredUncorrected, nvml.PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR),
	scalar(device.PageRetirementPending, "nvmlDeviceGetRetiredPagesPendingStatus", unscaled, nvml.Device.GetRetiredPagesPendingStatus),
}

// wearCalls read the driver's judgment of the GPU's memory.
var wearCalls = []call{
	{sensor: device.SRAMThresholdExceeded, symbol: "nvmlDeviceGetSramEccErrorStatus", read: readSRAMErrors},
	scalar(device.MemoryUnrepairable, "nvmlDeviceGetUnrepairableMemoryFlag_v1", unscaled, func(d nvml.Device) (uint32, nvml.Return) {
		status, ret := d.GetUnrepairableMemoryFlag_v1()
		return status.BUnrepairableMemory, ret
	}),
	{sensor: device.ChannelRepairPending, symbol: "nvmlDeviceGetRepairStatus", read: func(d nvml.Device, to *readingSet) nvml.Return {
		status, ret := d.GetRepairStatus()
		if ret == nvml.SUCCESS {
			to.put(device.ChannelRepairPending, float64(status.BChannelRepairPending))
			to.put(device.TPCRepairPending, float64(status.BTpcRepairPending))
		}
		return ret
	}},
}

// memoryCalls are made for GPUs and for MIG instances.
var memoryCalls = []call{
	// Version 1 counts the memory reserved by the driver as used. Version 2 fails under WSL.
	{sensor: device.MemoryTotal, symbol: "nvmlDeviceGetMemoryInfo_v2", read: func(d nvml.Device, to *readingSet) nvml.Return {
		memory, ret := d.GetMemoryInfo_v2()
		if ret == nvml.SUCCESS {
			to.put(device.MemoryReserved, float64(memory.Reserved))
		}
		return putMemory(to, nvml.Memory{Total: memory.Total, Free: memory.Free, Used: memory.Used}, ret)
	}},
	{sensor: device.MemoryTotal, symbol: "nvmlDeviceGetMemoryInfo", read: func(d nvml.Device, to *readingSet) nvml.Return {
		memory, ret := d.GetMemoryInfo()
		return putMemory(to, memory, ret)
	}},
}

type number interface {
	~int | ~int32 | ~uint32 | ~uint64
}

// scalar returns a call that reads one number.
func scalar[N number](sensor device.Sensor, symbol string, u unit, get func(nvml.Device) (N, nvml.Return)) call {
	return call{sensor: sensor, symbol: symbol, read: func(d nvml.Device, to *readingSet) nvml.Return {
		value, ret := get(d)
		if ret == nvml.SUCCESS {
			to.put(sensor, u.convert(float64(value)))
		}
		return ret
	}}
}

// withArgument returns a getter that calls get with a fixed argument.
func withArgument[A any, N number](get func(nvml.Device, A) (N, nvml.Return), argument A) func(nvml.Device) (N, nvml.Return) {
	return func(d nvml.Device) (N, nvml.Return) { return get(d, argument) }
}

// temperatureThreshold returns a call that is skipped for a GPU that reports its limits as margins.
// On such a GPU, some drivers return those margins as if they were temperatures.
func temperatureThreshold(sensor device.Sensor, which nvml.TemperatureThresholds) call {
	c := scalar(sensor, "nvmlDeviceGetTemperatureThreshold", unscaled, withArgument(nvml.Device.GetTemperatureThreshold, which))
	c.skipIf = func(s *readingSet) bool { return s.has[device.MarginSlowdownLimit] || s.has[device.TemperatureMargin] }
	return c
}

func codecUtilization(sensor device.Sensor, symbol string, get func(nvml.Device) (uint32, uint32, nvml.Return)) call {
	return scalar(sensor, symbol, percent, func(d nvml.Device) (uint32, nvml.Return) {
		utilization, _, ret := get(d)
		return utilization, ret
	})
}

func violationTime(sensor device.Sensor, policy nvml.PerfPolicyType) call {
	return scalar(sensor, "nvmlDeviceGetViolationStatus", nano, func(d nvml.Device) (uint64, nvml.Return) {
		status, ret := d.GetViolationStatus(policy)
		return status.ViolationTime, ret
	})
}

func eccErrors(sensor device.Sensor, kind nvml.MemoryErrorType) call {
	return scalar(sensor, "nvmlDeviceGetTotalEccErrors", unscaled, func(d nvml.Device) (uint64, nvml.Return) {
		return d.GetTotalEccErrors(kind, nvml.VOLATILE_ECC)
	})
}

func retiredPages(sensor device.Sensor, cause nvml.PageRetirementCause) call {
	return scalar(sensor, "nvmlDeviceGetRetiredPages", unscaled, func(d nvml.Device) (int, nvml.Return) {
		pages, ret := d.GetRetiredPages(cause)
		return len(pages), ret
	})
}

func readUtilization(d nvml.Device, to *readingSet) nvml.Return {
	rates, ret := d.GetUtilizationRates()
	if ret == nvml.SUCCESS {
		to.put(device.ComputeUtilization, percent.convert(float64(rates.Gpu)))
		to.put(device.MemoryActivity, percent.convert(float64(rates.Memory)))
	}
	return ret
}

func putMemory(to *readingSet, memory nvml.Memory, ret nvml.Return) nvml.Return {
	if ret == nvml.SUCCESS {
		to.put(device.MemoryTotal, float64(memory.Total))
		to.put(device.MemoryUsed, float64(memory.Used))
		to.put(device.MemoryFree, float64(memory.Free))
	}
	return ret
}

func readRemappedRows(d nvml.Device, to *readingSet) nvml.Return {
	corrected, uncorrected, pending, failed, ret := d.GetRemappedRows()
	if ret == nvml.SUCCESS {
		to.put(device.RowsRemappedCorrected, float64(corrected))
		to.put(device.RowsRemappedUncorrected, float64(uncorrected))
		to.putFlag(device.RowRemapPending, pending)
		to.putFlag(device.RowRemapFailed, failed)
	}
	return ret
}

// readSRAMErrors does not add SRAM's errors to the totals, which should already include them.
func readSRAMErrors(d nvml.Device, to *readingSet) nvml.Return {
	status, ret := d.GetSramEccErrorStatus()
	if ret == nvml.SUCCESS {
		to.put(device.SRAMThresholdExceeded, float64(status.BThresholdExceeded))
		to.raise(device.CorrectedErrors, float64(status.VolatileCor))
		to.raise(device.UncorrectedErrors, float64(status.VolatileUncParity)+float64(status.VolatileUncSecDed))
	}
	return ret
}
