package scraper

import (
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	md "github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

// sensorRows says which metric each sensor becomes, for each kind of device.
var sensorRows = [...]*rows{device.KindGPU: gpuRows.and(openCLRows), device.KindCPU: cpuRows.and(openCLRows), device.KindProcess: processRows}

var gpuRows = &rows{
	device.Temperature:                     to1((*mb).RecordHwTemperatureDataPoint, md.AttributeHwSensorLocationCore),
	device.TemperatureOperatingLimit:       to2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationCore, md.AttributeHwLimitTypeMax),
	device.TemperatureSlowdownLimit:        to2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationCore, md.AttributeHwLimitTypeHighDegraded),
	device.TemperatureShutdownLimit:        to2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationCore, md.AttributeHwLimitTypeHighCritical),
	device.MemoryTemperature:               to1((*mb).RecordHwTemperatureDataPoint, md.AttributeHwSensorLocationMemory),
	device.MemoryTemperatureOperatingLimit: to2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationMemory, md.AttributeHwLimitTypeMax),
	device.MemoryTemperatureSlowdownLimit:  to2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationMemory, md.AttributeHwLimitTypeHighDegraded),
	device.MemoryTemperatureShutdownLimit:  to2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationMemory, md.AttributeHwLimitTypeHighCritical),
	device.HotspotTemperature:              to1((*mb).RecordHwTemperatureDataPoint, md.AttributeHwSensorLocationHotspot),
	device.HotspotTemperatureSlowdownLimit: to2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationHotspot, md.AttributeHwLimitTypeHighDegraded),
	device.HotspotTemperatureShutdownLimit: to2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationHotspot, md.AttributeHwLimitTypeHighCritical),
	device.ThermalPressure:                 to((*mb).RecordDeviceHealthThermalPressureDataPoint),
	device.TemperatureMargin:               to((*mb).RecordDeviceHealthTemperatureMarginDataPoint),
	device.MarginOperatingLimit:            to1((*mb).RecordDeviceHealthTemperatureMarginLimitDataPoint, md.AttributeHwLimitTypeMax),
	device.MarginSlowdownLimit:             to1((*mb).RecordDeviceHealthTemperatureMarginLimitDataPoint, md.AttributeHwLimitTypeHighDegraded),
	device.MarginShutdownLimit:             to1((*mb).RecordDeviceHealthTemperatureMarginLimitDataPoint, md.AttributeHwLimitTypeHighCritical),

	device.PowerDraw:  to1((*mb).RecordHwPowerDataPoint, md.AttributeHwTypeGpu),
	device.PowerLimit: to((*mb).RecordDeviceHealthPowerLimitDataPoint),
	device.Energy:     to1((*mb).RecordHwEnergyDataPoint, md.AttributeHwTypeGpu),
	device.FanSpeed:   to((*mb).RecordHwFanSpeedRatioDataPoint),
	device.FanRPM:     to((*mb).RecordHwFanSpeedDataPoint),

	device.ComputeUtilization: to1((*mb).RecordHwGpuUtilizationDataPoint, md.AttributeHwGpuTaskGeneral),
	device.EncoderUtilization: to1((*mb).RecordHwGpuUtilizationDataPoint, md.AttributeHwGpuTaskEncoder),
	device.DecoderUtilization: to1((*mb).RecordHwGpuUtilizationDataPoint, md.AttributeHwGpuTaskDecoder),
	device.GraphicsClock:      to1((*mb).RecordDeviceHealthGpuClockDataPoint, md.AttributeDeviceHealthClockDomainGraphics),
	device.MemoryClock:        to1((*mb).RecordDeviceHealthGpuClockDataPoint, md.AttributeDeviceHealthClockDomainMemory),

	device.GraphicsActivity: to1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitGraphics),
	device.SMActivity:       to1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitSm),
	device.TensorActivity:   to1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitTensor),
	device.FP16Activity:     to1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitFp16),
	device.FP32Activity:     to1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitFp32),
	device.FP64Activity:     to1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitFp64),
	device.DRAMActivity:     to1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitDram),
	device.RendererActivity: to1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitRenderer),
	device.TilerActivity:    to1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitTiler),
	device.SMOccupancy:      to((*mb).RecordDeviceHealthGpuOccupancyDataPoint),

	device.MemoryUtilization: to((*mb).RecordHwGpuMemoryUtilizationDataPoint),
	device.MemoryActivity:    to((*mb).RecordDeviceHealthGpuMemoryActivityDataPoint),
	device.MemoryUsed:        to((*mb).RecordHwGpuMemoryUsageDataPoint),
	device.MemoryFree:        to((*mb).RecordDeviceHealthGpuMemoryFreeDataPoint),
	device.MemoryTotal:       to((*mb).RecordHwGpuMemoryLimitDataPoint),
	device.MemoryAllocated:   to((*mb).RecordDeviceHealthGpuMemoryAllocatedDataPoint),
	device.SharedMemoryUsed:  to((*mb).RecordDeviceHealthGpuSharedMemoryUsageDataPoint),
	device.SharedMemoryFree:  to((*mb).RecordDeviceHealthGpuSharedMemoryFreeDataPoint),
	device.SharedMemoryTotal: to((*mb).RecordDeviceHealthGpuSharedMemoryLimitDataPoint),

	device.PCIeGeneration:    to((*mb).RecordDeviceHealthPcieGenerationDataPoint),
	device.PCIeMaxGeneration: to((*mb).RecordDeviceHealthPcieGenerationLimitDataPoint),
	device.PCIeWidth:         to((*mb).RecordDeviceHealthPcieWidthDataPoint),
	device.PCIeMaxWidth:      to((*mb).RecordDeviceHealthPcieWidthLimitDataPoint),
	device.PCIeTransmit:      to1((*mb).RecordHwGpuIoDataPoint, md.AttributeNetworkIoDirectionTransmit),
	device.PCIeReceive:       to1((*mb).RecordHwGpuIoDataPoint, md.AttributeNetworkIoDirectionReceive),
	device.PCIeReplays:       to((*mb).RecordDeviceHealthPcieReplaysDataPoint),

	device.ThermalThrottling:           to1((*mb).RecordDeviceHealthThrottlingDataPoint, md.AttributeDeviceHealthThrottlingCauseThermal),
	device.PowerThrottling:             to1((*mb).RecordDeviceHealthThrottlingDataPoint, md.AttributeDeviceHealthThrottlingCausePower),
	device.PowerCap:                    to1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonPowerCap),
	device.PowerCapTime:                to1((*mb).RecordDeviceHealthThrottlingTimeDataPoint, md.AttributeDeviceHealthThrottlingReasonPowerCap),
	device.SyncBoost:                   to1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonSyncBoost),
	device.SyncBoostTime:               to1((*mb).RecordDeviceHealthThrottlingTimeDataPoint, md.AttributeDeviceHealthThrottlingReasonSyncBoost),
	device.SoftwareThermalSlowdown:     to1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonSoftwareThermal),
	device.SoftwareThermalSlowdownTime: to1((*mb).RecordDeviceHealthThrottlingTimeDataPoint, md.AttributeDeviceHealthThrottlingReasonSoftwareThermal),
	device.HardwareThermalSlowdown:     to1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonHardwareThermal),
	device.HardwareThermalSlowdownTime: to1((*mb).RecordDeviceHealthThrottlingTimeDataPoint, md.AttributeDeviceHealthThrottlingReasonHardwareThermal),
	device.PowerBrake:                  to1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonPowerBrake),
	device.PowerBrakeTime:              to1((*mb).RecordDeviceHealthThrottlingTimeDataPoint, md.AttributeDeviceHealthThrottlingReasonPowerBrake),
	device.HardwareSlowdown:            to1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonHardwareSlowdown),

	device.CorrectedErrors:         to2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeGpu, md.AttributeHardwareErrorTypeCorrected),
	device.UncorrectedErrors:       to2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeGpu, md.AttributeHardwareErrorTypeUncorrected),
	device.DriverErrors:            to2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeGpu, md.AttributeHardwareErrorTypeDriver),
	device.Restarts:                to2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeGpu, md.AttributeHardwareErrorTypeRestart),
	device.RowsRemappedCorrected:   to1((*mb).RecordDeviceHealthGpuMemoryRemappedRowsDataPoint, md.AttributeMemoryErrorTypeCorrected),
	device.RowsRemappedUncorrected: to1((*mb).RecordDeviceHealthGpuMemoryRemappedRowsDataPoint, md.AttributeMemoryErrorTypeUncorrected),
	device.PagesRetiredCorrected:   to1((*mb).RecordDeviceHealthGpuMemoryRetiredPagesDataPoint, md.AttributeMemoryErrorTypeCorrected),
	device.PagesRetiredUncorrected: to1((*mb).RecordDeviceHealthGpuMemoryRetiredPagesDataPoint, md.AttributeMemoryErrorTypeUncorrected),
	device.RowRemapPending:         to1((*mb).RecordDeviceHealthGpuMemoryRepairDataPoint, md.AttributeDeviceHealthRepairStateRemapPending),
	device.RowRemapFailed:          to1((*mb).RecordDeviceHealthGpuMemoryRepairDataPoint, md.AttributeDeviceHealthRepairStateRemapFailed),
	device.PageRetirementPending:   to1((*mb).RecordDeviceHealthGpuMemoryRepairDataPoint, md.AttributeDeviceHealthRepairStateRetirementPending),
	device.RecoveryAction:          to((*mb).RecordDeviceHealthGpuRecoveryActionDataPoint),

	device.NVLinksUp:            to1((*mb).RecordDeviceHealthNvlinkLinksDataPoint, md.AttributeDeviceHealthNvlinkStateUp),
	device.NVLinksDown:          to1((*mb).RecordDeviceHealthNvlinkLinksDataPoint, md.AttributeDeviceHealthNvlinkStateDown),
	device.NVLinkTransmit:       to1((*mb).RecordDeviceHealthNvlinkIoDataPoint, md.AttributeNetworkIoDirectionTransmit),
	device.NVLinkReceive:        to1((*mb).RecordDeviceHealthNvlinkIoDataPoint, md.AttributeNetworkIoDirectionReceive),
	device.NVLinkReplayErrors:   to1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeReplay),
	device.NVLinkRecoveryErrors: to1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeRecovery),
	device.NVLinkCRCErrors:      to1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeCrc),
	device.NVLinkReceiveErrors:  to1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeReceive),
}

// instanceRows leave out the GPU's power, which a sum would count once more for each of its MIG instances.
var instanceRows = gpuRows.without(device.PowerDraw, device.PowerLimit, device.PowerBrake, device.HardwareSlowdown)

// openCLRows are for a GPU or a processor, whichever backend reports it.
var openCLRows = &rows{
	device.OpenCLAvailable:         to((*mb).RecordDeviceHealthOpenclAvailableDataPoint),
	device.OpenCLCompiler:          to((*mb).RecordDeviceHealthOpenclCompilerDataPoint),
	device.OpenCLGlobalMemory:      to1((*mb).RecordDeviceHealthOpenclMemoryLimitDataPoint, md.AttributeDeviceHealthOpenclMemoryKindGlobal),
	device.OpenCLLocalMemory:       to1((*mb).RecordDeviceHealthOpenclMemoryLimitDataPoint, md.AttributeDeviceHealthOpenclMemoryKindLocal),
	device.OpenCLLargestAllocation: to1((*mb).RecordDeviceHealthOpenclMemoryLimitDataPoint, md.AttributeDeviceHealthOpenclMemoryKindLargestAllocation),
	device.OpenCLClockLimit:        to((*mb).RecordDeviceHealthOpenclClockLimitDataPoint),
	device.OpenCLComputeUnits:      to((*mb).RecordDeviceHealthOpenclComputeUnitsDataPoint),
	device.OpenCLEstimatedFLOPS:    to((*mb).RecordDeviceHealthOpenclEstimatedFlopsDataPoint),
}

// shareRows are for one process's share of a GPU.
var shareRows = &rows{
	device.MemoryUsed:         to((*mb).RecordDeviceHealthProcessGpuMemoryUsageDataPoint),
	device.ComputeUtilization: to((*mb).RecordDeviceHealthProcessGpuUtilizationDataPoint),
}

var linkRows = &rows{
	device.NVLinksUp: func(p point, up float64) {
		p.builder.RecordDeviceHealthNvlinkLinkUpDataPoint(p.at, int64(up), p.id, p.link)
	},
	device.NVLinkTransmit:       toLink((*mb).RecordDeviceHealthNvlinkLinkIoDataPoint, md.AttributeNetworkIoDirectionTransmit),
	device.NVLinkReceive:        toLink((*mb).RecordDeviceHealthNvlinkLinkIoDataPoint, md.AttributeNetworkIoDirectionReceive),
	device.NVLinkReplayErrors:   toLink((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeReplay),
	device.NVLinkRecoveryErrors: toLink((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeRecovery),
	device.NVLinkCRCErrors:      toLink((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeCrc),
	device.NVLinkReceiveErrors:  toLink((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeReceive),
}

var cpuRows = &rows{
	device.DriverErrors:              to2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeCPU, md.AttributeHardwareErrorTypeDriver),
	device.Temperature:               to1((*mb).RecordHwTemperatureDataPoint, md.AttributeHwSensorLocationCore),
	device.TemperatureOperatingLimit: to2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationCore, md.AttributeHwLimitTypeMax),
	device.TemperatureSlowdownLimit:  to2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationCore, md.AttributeHwLimitTypeHighDegraded),
	device.CPUClock:                  to((*mb).RecordHwCPUSpeedDataPoint),
	device.CPUClockLimit:             to1((*mb).RecordHwCPUSpeedLimitDataPoint, md.AttributeHwLimitTypeMax),
	device.CPUUserUtilization:        to1((*mb).RecordSystemCPUUtilizationDataPoint, md.AttributeCPUModeUser),
	device.CPUSystemUtilization:      to1((*mb).RecordSystemCPUUtilizationDataPoint, md.AttributeCPUModeSystem),
	device.MemoryUsed:                to1((*mb).RecordSystemMemoryUsageDataPoint, md.AttributeSystemMemoryStateUsed),
	device.MemoryFree:                to1((*mb).RecordSystemMemoryUsageDataPoint, md.AttributeSystemMemoryStateFree),
	device.MemoryTotal:               to((*mb).RecordSystemMemoryLimitDataPoint),
	device.MemoryUtilization:         to1((*mb).RecordSystemMemoryUtilizationDataPoint, md.AttributeSystemMemoryStateUsed),
}

var processRows = &rows{
	device.CPUUserTime:          to1((*mb).RecordProcessCPUTimeDataPoint, md.AttributeCPUModeUser),
	device.CPUSystemTime:        to1((*mb).RecordProcessCPUTimeDataPoint, md.AttributeCPUModeSystem),
	device.CPUUserUtilization:   to1((*mb).RecordProcessCPUUtilizationDataPoint, md.AttributeCPUModeUser),
	device.CPUSystemUtilization: to1((*mb).RecordProcessCPUUtilizationDataPoint, md.AttributeCPUModeSystem),
	device.MemoryUsed:           to((*mb).RecordProcessMemoryUsageDataPoint),
	device.MemoryUtilization:    to((*mb).RecordProcessMemoryUtilizationDataPoint),
	device.MemoryVirtual:        to((*mb).RecordProcessMemoryVirtualDataPoint),
	device.MemoryPrivate:        to((*mb).RecordDeviceHealthProcessMemoryPrivateDataPoint),
	device.Threads:              to((*mb).RecordProcessThreadCountDataPoint),
	device.Heap:                 to((*mb).RecordDeviceHealthProcessMemoryHeapDataPoint),
	device.GCCycles:             to((*mb).RecordGoMemoryGcCyclesDataPoint),
}
