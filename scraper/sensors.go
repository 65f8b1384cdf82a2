package scraper

import (
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	md "github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

// recordersByKind maps each sensor to its metric, for each kind of device.
var recordersByKind = [...]*recorderTable{
	device.KindGPU:     gpuRecorders.with(openCLRecorders),
	device.KindCPU:     cpuRecorders.with(openCLRecorders),
	device.KindProcess: processRecorders,
	device.KindSwitch:  networkRecorders,
	device.KindPort:    networkRecorders,
}

// hardwareTypes has the hw.type of each kind of device.
var hardwareTypes = map[device.Kind]md.AttributeHwType{
	device.KindGPU: md.AttributeHwTypeGpu, device.KindCPU: md.AttributeHwTypeCPU, device.KindSwitch: md.AttributeHwTypeNetwork, device.KindPort: md.AttributeHwTypeNetwork,
}

var gpuRecorders = &recorderTable{
	device.Temperature:                     metric1((*mb).RecordHwTemperatureDataPoint, md.AttributeHwSensorLocationCore),
	device.TemperatureOperatingLimit:       metric2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationCore, md.AttributeHwLimitTypeMax),
	device.TemperatureSlowdownLimit:        metric2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationCore, md.AttributeHwLimitTypeHighDegraded),
	device.TemperatureShutdownLimit:        metric2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationCore, md.AttributeHwLimitTypeHighCritical),
	device.MemoryTemperature:               metric1((*mb).RecordHwTemperatureDataPoint, md.AttributeHwSensorLocationMemory),
	device.MemoryTemperatureOperatingLimit: metric2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationMemory, md.AttributeHwLimitTypeMax),
	device.MemoryTemperatureSlowdownLimit:  metric2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationMemory, md.AttributeHwLimitTypeHighDegraded),
	device.MemoryTemperatureShutdownLimit:  metric2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationMemory, md.AttributeHwLimitTypeHighCritical),
	device.HotspotTemperature:              metric1((*mb).RecordHwTemperatureDataPoint, md.AttributeHwSensorLocationHotspot),
	device.HotspotTemperatureSlowdownLimit: metric2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationHotspot, md.AttributeHwLimitTypeHighDegraded),
	device.HotspotTemperatureShutdownLimit: metric2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationHotspot, md.AttributeHwLimitTypeHighCritical),
	device.ThermalPressure:                 metric0((*mb).RecordDeviceHealthThermalPressureDataPoint),
	device.TemperatureMargin:               metric0((*mb).RecordDeviceHealthTemperatureMarginDataPoint),
	device.MarginOperatingLimit:            metric1((*mb).RecordDeviceHealthTemperatureMarginLimitDataPoint, md.AttributeHwLimitTypeMax),
	device.MarginSlowdownLimit:             metric1((*mb).RecordDeviceHealthTemperatureMarginLimitDataPoint, md.AttributeHwLimitTypeHighDegraded),
	device.MarginShutdownLimit:             metric1((*mb).RecordDeviceHealthTemperatureMarginLimitDataPoint, md.AttributeHwLimitTypeHighCritical),
	device.MemoryMarginOperatingLimit:      metric0((*mb).RecordDeviceHealthTemperatureMarginMemoryLimitDataPoint),

	device.PowerDraw:  metric1((*mb).RecordHwPowerDataPoint, md.AttributeHwTypeGpu),
	device.PowerLimit: metric0((*mb).RecordDeviceHealthPowerLimitDataPoint),
	device.Energy:     metric1((*mb).RecordHwEnergyDataPoint, md.AttributeHwTypeGpu),
	device.FanSpeed:   metric0((*mb).RecordHwFanSpeedRatioDataPoint),
	device.FanRPM:     metric0((*mb).RecordHwFanSpeedDataPoint),

	device.ComputeUtilization: metric1((*mb).RecordHwGpuUtilizationDataPoint, md.AttributeHwGpuTaskGeneral),
	device.EncoderUtilization: metric1((*mb).RecordHwGpuUtilizationDataPoint, md.AttributeHwGpuTaskEncoder),
	device.DecoderUtilization: metric1((*mb).RecordHwGpuUtilizationDataPoint, md.AttributeHwGpuTaskDecoder),
	device.GraphicsClock:      metric1((*mb).RecordDeviceHealthGpuClockDataPoint, md.AttributeDeviceHealthClockDomainGraphics),
	device.GraphicsClockLimit: metric1((*mb).RecordDeviceHealthGpuClockLimitDataPoint, md.AttributeDeviceHealthClockDomainGraphics),
	device.SMClock:            metric1((*mb).RecordDeviceHealthGpuClockDataPoint, md.AttributeDeviceHealthClockDomainSm),
	device.MemoryClock:        metric1((*mb).RecordDeviceHealthGpuClockDataPoint, md.AttributeDeviceHealthClockDomainMemory),

	device.GraphicsActivity: metric1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitGraphics),
	device.SMActivity:       metric1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitSm),
	device.TensorActivity:   metric1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitTensor),
	device.FP16Activity:     metric1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitFp16),
	device.FP32Activity:     metric1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitFp32),
	device.FP64Activity:     metric1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitFp64),
	device.DRAMActivity:     metric1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitDram),
	device.RendererActivity: metric1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitRenderer),
	device.TilerActivity:    metric1((*mb).RecordDeviceHealthGpuActivityDataPoint, md.AttributeDeviceHealthGpuUnitTiler),
	device.SMOccupancy:      metric0((*mb).RecordDeviceHealthGpuOccupancyDataPoint),

	device.MemoryUtilization: metric0((*mb).RecordHwGpuMemoryUtilizationDataPoint),
	device.MemoryActivity:    metric0((*mb).RecordDeviceHealthGpuMemoryActivityDataPoint),
	device.MemoryUsed:        metric0((*mb).RecordHwGpuMemoryUsageDataPoint),
	device.MemoryFree:        metric0((*mb).RecordDeviceHealthGpuMemoryFreeDataPoint),
	device.MemoryTotal:       metric0((*mb).RecordHwGpuMemoryLimitDataPoint),
	device.MemoryReserved:    metric0((*mb).RecordDeviceHealthGpuMemoryReservedDataPoint),
	device.MemoryAllocated:   metric0((*mb).RecordDeviceHealthGpuMemoryAllocatedDataPoint),
	device.SharedMemoryUsed:  metric0((*mb).RecordDeviceHealthGpuSharedMemoryUsageDataPoint),
	device.SharedMemoryFree:  metric0((*mb).RecordDeviceHealthGpuSharedMemoryFreeDataPoint),
	device.SharedMemoryTotal: metric0((*mb).RecordDeviceHealthGpuSharedMemoryLimitDataPoint),

	device.PCIeGeneration:    metric0((*mb).RecordDeviceHealthPcieGenerationDataPoint),
	device.PCIeMaxGeneration: metric0((*mb).RecordDeviceHealthPcieGenerationLimitDataPoint),
	device.PCIeWidth:         metric0((*mb).RecordDeviceHealthPcieWidthDataPoint),
	device.PCIeMaxWidth:      metric0((*mb).RecordDeviceHealthPcieWidthLimitDataPoint),
	device.PCIeTransmit:      metric1((*mb).RecordHwGpuIoDataPoint, md.AttributeNetworkIoDirectionTransmit),
	device.PCIeReceive:       metric1((*mb).RecordHwGpuIoDataPoint, md.AttributeNetworkIoDirectionReceive),
	device.PCIeReplays:       metric0((*mb).RecordDeviceHealthPcieReplaysDataPoint),

	device.ThermalThrottling:           metric1((*mb).RecordDeviceHealthThrottlingDataPoint, md.AttributeDeviceHealthThrottlingCauseThermal),
	device.PowerThrottling:             metric1((*mb).RecordDeviceHealthThrottlingDataPoint, md.AttributeDeviceHealthThrottlingCausePower),
	device.PowerCap:                    metric1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonPowerCap),
	device.PowerCapTime:                metric1((*mb).RecordDeviceHealthThrottlingTimeDataPoint, md.AttributeDeviceHealthThrottlingReasonPowerCap),
	device.SyncBoost:                   metric1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonSyncBoost),
	device.SyncBoostTime:               metric1((*mb).RecordDeviceHealthThrottlingTimeDataPoint, md.AttributeDeviceHealthThrottlingReasonSyncBoost),
	device.SoftwareThermalSlowdown:     metric1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonSoftwareThermal),
	device.SoftwareThermalSlowdownTime: metric1((*mb).RecordDeviceHealthThrottlingTimeDataPoint, md.AttributeDeviceHealthThrottlingReasonSoftwareThermal),
	device.HardwareThermalSlowdown:     metric1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonHardwareThermal),
	device.HardwareThermalSlowdownTime: metric1((*mb).RecordDeviceHealthThrottlingTimeDataPoint, md.AttributeDeviceHealthThrottlingReasonHardwareThermal),
	device.PowerBrake:                  metric1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonPowerBrake),
	device.PowerBrakeTime:              metric1((*mb).RecordDeviceHealthThrottlingTimeDataPoint, md.AttributeDeviceHealthThrottlingReasonPowerBrake),
	device.HardwareSlowdown:            metric1((*mb).RecordDeviceHealthThrottlingActiveDataPoint, md.AttributeDeviceHealthThrottlingReasonHardwareSlowdown),

	device.CorrectedErrors:         metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeGpu, md.AttributeHardwareErrorTypeCorrected),
	device.UncorrectedErrors:       metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeGpu, md.AttributeHardwareErrorTypeUncorrected),
	device.DriverErrors:            metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeGpu, md.AttributeHardwareErrorTypeDriver),
	device.DeferredErrors:          metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeGpu, md.AttributeHardwareErrorTypeDeferred),
	device.Restarts:                metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeGpu, md.AttributeHardwareErrorTypeRestart),
	device.RowsRemappedCorrected:   metric1((*mb).RecordDeviceHealthGpuMemoryRemappedRowsDataPoint, md.AttributeMemoryErrorTypeCorrected),
	device.RowsRemappedUncorrected: metric1((*mb).RecordDeviceHealthGpuMemoryRemappedRowsDataPoint, md.AttributeMemoryErrorTypeUncorrected),
	device.PagesRetiredCorrected:   metric1((*mb).RecordDeviceHealthGpuMemoryRetiredPagesDataPoint, md.AttributeMemoryErrorTypeCorrected),
	device.PagesRetiredUncorrected: metric1((*mb).RecordDeviceHealthGpuMemoryRetiredPagesDataPoint, md.AttributeMemoryErrorTypeUncorrected),
	device.RowRemapPending:         metric1((*mb).RecordDeviceHealthGpuMemoryRepairDataPoint, md.AttributeDeviceHealthRepairStateRemapPending),
	device.RowRemapFailed:          metric1((*mb).RecordDeviceHealthGpuMemoryRepairDataPoint, md.AttributeDeviceHealthRepairStateRemapFailed),
	device.PageRetirementPending:   metric1((*mb).RecordDeviceHealthGpuMemoryRepairDataPoint, md.AttributeDeviceHealthRepairStateRetirementPending),
	device.ChannelRepairPending:    metric1((*mb).RecordDeviceHealthGpuMemoryRepairDataPoint, md.AttributeDeviceHealthRepairStateChannelPending),
	device.TPCRepairPending:        metric1((*mb).RecordDeviceHealthGpuMemoryRepairDataPoint, md.AttributeDeviceHealthRepairStateTpcPending),
	device.SRAMThresholdExceeded:   metric1((*mb).RecordDeviceHealthGpuMemoryWornDataPoint, md.AttributeDeviceHealthWearSramThreshold),
	device.MemoryUnrepairable:      metric1((*mb).RecordDeviceHealthGpuMemoryWornDataPoint, md.AttributeDeviceHealthWearUnrepairable),
	device.RecoveryAction:          metric0((*mb).RecordDeviceHealthGpuRecoveryActionDataPoint),

	device.NVLinksUp:            metric1((*mb).RecordDeviceHealthNvlinkLinksDataPoint, md.AttributeDeviceHealthNvlinkStateUp),
	device.NVLinksDown:          metric1((*mb).RecordDeviceHealthNvlinkLinksDataPoint, md.AttributeDeviceHealthNvlinkStateDown),
	device.NVLinkTransmit:       metric1((*mb).RecordDeviceHealthNvlinkIoDataPoint, md.AttributeNetworkIoDirectionTransmit),
	device.NVLinkReceive:        metric1((*mb).RecordDeviceHealthNvlinkIoDataPoint, md.AttributeNetworkIoDirectionReceive),
	device.NVLinkReplayErrors:   metric1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeReplay),
	device.NVLinkRecoveryErrors: metric1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeRecovery),
	device.NVLinkCRCErrors:      metric1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeCrc),
	device.NVLinkReceiveErrors:  metric1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeReceive),

	device.NVLinkIntegrityErrors:       metric1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeIntegrity),
	device.NVLinkFailedRecoveries:      metric1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeFailedRecovery),
	device.NVLinkEffectiveErrors:       metric1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeEffective),
	device.NVLinkSymbolErrors:          metric1((*mb).RecordDeviceHealthNvlinkErrorsDataPoint, md.AttributeNvlinkErrorTypeSymbol),
	device.NVLinkEffectiveBitErrorRate: metric1((*mb).RecordDeviceHealthNvlinkBitErrorRateDataPoint, md.AttributeNvlinkErrorTypeEffective),
	device.NVLinkSymbolBitErrorRate:    metric1((*mb).RecordDeviceHealthNvlinkBitErrorRateDataPoint, md.AttributeNvlinkErrorTypeSymbol),
	device.NVLinksToSwitch:             metric0((*mb).RecordDeviceHealthNvlinkSwitchLinksDataPoint),

	device.XGMILinksUp:   metric1((*mb).RecordDeviceHealthXgmiLinksDataPoint, md.AttributeDeviceHealthXgmiStateUp),
	device.XGMILinksDown: metric1((*mb).RecordDeviceHealthXgmiLinksDataPoint, md.AttributeDeviceHealthXgmiStateDown),

	device.FabricState:         metric0((*mb).RecordDeviceHealthFabricStateDataPoint),
	device.FabricStatus:        metric0((*mb).RecordDeviceHealthFabricStatusDataPoint),
	device.FabricHealthMask:    metric0((*mb).RecordDeviceHealthFabricHealthMaskDataPoint),
	device.FabricHealthSummary: metric0((*mb).RecordDeviceHealthFabricHealthSummaryDataPoint),
}

// migRecorders omits the GPU's power metrics. A sum over devices would otherwise count the power again for each
// MIG instance.
var migRecorders = gpuRecorders.without(device.PowerDraw, device.PowerLimit, device.PowerBrake, device.HardwareSlowdown)

// openCLRecorders applies to both GPUs and processors, whichever backend reports the device.
var openCLRecorders = &recorderTable{
	device.OpenCLAvailable:         metric0((*mb).RecordDeviceHealthOpenclAvailableDataPoint),
	device.OpenCLCompiler:          metric0((*mb).RecordDeviceHealthOpenclCompilerDataPoint),
	device.OpenCLGlobalMemory:      metric1((*mb).RecordDeviceHealthOpenclMemoryLimitDataPoint, md.AttributeDeviceHealthOpenclMemoryKindGlobal),
	device.OpenCLLocalMemory:       metric1((*mb).RecordDeviceHealthOpenclMemoryLimitDataPoint, md.AttributeDeviceHealthOpenclMemoryKindLocal),
	device.OpenCLLargestAllocation: metric1((*mb).RecordDeviceHealthOpenclMemoryLimitDataPoint, md.AttributeDeviceHealthOpenclMemoryKindLargestAllocation),
	device.OpenCLClockLimit:        metric0((*mb).RecordDeviceHealthOpenclClockLimitDataPoint),
	device.OpenCLComputeUnits:      metric0((*mb).RecordDeviceHealthOpenclComputeUnitsDataPoint),
	device.OpenCLEstimatedFLOPS:    metric0((*mb).RecordDeviceHealthOpenclEstimatedFlopsDataPoint),
}

// processGPURecorders applies to one process's use of a GPU.
var processGPURecorders = &recorderTable{
	device.MemoryUsed:         metric0((*mb).RecordDeviceHealthProcessGpuMemoryUsageDataPoint),
	device.ComputeUtilization: metric0((*mb).RecordDeviceHealthProcessGpuUtilizationDataPoint),
}

var linkRecorders = &recorderTable{
	device.NVLinksUp: func(p pointContext, up float64) {
		p.builder.RecordDeviceHealthNvlinkLinkUpDataPoint(p.at, int64(up), p.id, p.link)
	},
	device.NVLinkTransmit:         linkMetric((*mb).RecordDeviceHealthNvlinkLinkIoDataPoint, md.AttributeNetworkIoDirectionTransmit),
	device.NVLinkReceive:          linkMetric((*mb).RecordDeviceHealthNvlinkLinkIoDataPoint, md.AttributeNetworkIoDirectionReceive),
	device.NVLinkReplayErrors:     linkMetric((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeReplay),
	device.NVLinkRecoveryErrors:   linkMetric((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeRecovery),
	device.NVLinkCRCErrors:        linkMetric((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeCrc),
	device.NVLinkReceiveErrors:    linkMetric((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeReceive),
	device.NVLinkIntegrityErrors:  linkMetric((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeIntegrity),
	device.NVLinkFailedRecoveries: linkMetric((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeFailedRecovery),
	device.NVLinkEffectiveErrors:  linkMetric((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeEffective),
	device.NVLinkSymbolErrors:     linkMetric((*mb).RecordDeviceHealthNvlinkLinkErrorsDataPoint, md.AttributeNvlinkErrorTypeSymbol),
}

var networkRecorders = &recorderTable{
	device.PortActive:           metric0((*mb).RecordHwNetworkUpDataPoint),
	device.PortLinkUp:           metric0((*mb).RecordDeviceHealthPortLinkUpDataPoint),
	device.PortRate:             metric0((*mb).RecordHwNetworkBandwidthLimitDataPoint),
	device.PortTransmit:         metric1((*mb).RecordHwNetworkIoDataPoint, md.AttributeNetworkIoDirectionTransmit),
	device.PortReceive:          metric1((*mb).RecordHwNetworkIoDataPoint, md.AttributeNetworkIoDirectionReceive),
	device.PortTransmitPackets:  metric1((*mb).RecordHwNetworkPacketsDataPoint, md.AttributeNetworkIoDirectionTransmit),
	device.PortReceivePackets:   metric1((*mb).RecordHwNetworkPacketsDataPoint, md.AttributeNetworkIoDirectionReceive),
	device.PortLinkDowns:        metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeNetwork, md.AttributeHardwareErrorTypeLinkDown),
	device.PortRecoveries:       metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeNetwork, md.AttributeHardwareErrorTypeLinkRecovery),
	device.PortSymbolErrors:     metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeNetwork, md.AttributeHardwareErrorTypeSymbol),
	device.PortIntegrityErrors:  metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeNetwork, md.AttributeHardwareErrorTypeLinkIntegrity),
	device.PortBufferOverruns:   metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeNetwork, md.AttributeHardwareErrorTypeBufferOverrun),
	device.PortReceiveErrors:    metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeNetwork, md.AttributeHardwareErrorTypeReceive),
	device.PortTransmitDiscards: metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeNetwork, md.AttributeHardwareErrorTypeTransmitDiscard),
	device.DriverErrors:         metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeNetwork, md.AttributeHardwareErrorTypeDriver),
}

var cpuRecorders = &recorderTable{
	device.DriverErrors:              metric2((*mb).RecordHwErrorsDataPoint, md.AttributeHwTypeCPU, md.AttributeHardwareErrorTypeDriver),
	device.Temperature:               metric1((*mb).RecordHwTemperatureDataPoint, md.AttributeHwSensorLocationCore),
	device.TemperatureOperatingLimit: metric2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationCore, md.AttributeHwLimitTypeMax),
	device.TemperatureSlowdownLimit:  metric2((*mb).RecordHwTemperatureLimitDataPoint, md.AttributeHwSensorLocationCore, md.AttributeHwLimitTypeHighDegraded),
	device.CPUClock:                  metric0((*mb).RecordHwCPUSpeedDataPoint),
	device.CPUClockLimit:             metric1((*mb).RecordHwCPUSpeedLimitDataPoint, md.AttributeHwLimitTypeMax),
	device.CPUUserUtilization:        metric1((*mb).RecordSystemCPUUtilizationDataPoint, md.AttributeCPUModeUser),
	device.CPUSystemUtilization:      metric1((*mb).RecordSystemCPUUtilizationDataPoint, md.AttributeCPUModeSystem),
	device.MemoryUsed:                metric1((*mb).RecordSystemMemoryUsageDataPoint, md.AttributeSystemMemoryStateUsed),
	device.MemoryFree:                metric1((*mb).RecordSystemMemoryUsageDataPoint, md.AttributeSystemMemoryStateFree),
	device.MemoryTotal:               metric0((*mb).RecordSystemMemoryLimitDataPoint),
	device.MemoryUtilization:         metric1((*mb).RecordSystemMemoryUtilizationDataPoint, md.AttributeSystemMemoryStateUsed),
}

var processRecorders = &recorderTable{
	device.CPUUserTime:          metric1((*mb).RecordProcessCPUTimeDataPoint, md.AttributeCPUModeUser),
	device.CPUSystemTime:        metric1((*mb).RecordProcessCPUTimeDataPoint, md.AttributeCPUModeSystem),
	device.CPUUserUtilization:   metric1((*mb).RecordProcessCPUUtilizationDataPoint, md.AttributeCPUModeUser),
	device.CPUSystemUtilization: metric1((*mb).RecordProcessCPUUtilizationDataPoint, md.AttributeCPUModeSystem),
	device.MemoryUsed:           metric0((*mb).RecordProcessMemoryUsageDataPoint),
	device.MemoryUtilization:    metric0((*mb).RecordProcessMemoryUtilizationDataPoint),
	device.MemoryVirtual:        metric0((*mb).RecordProcessMemoryVirtualDataPoint),
	device.MemoryPrivate:        metric0((*mb).RecordDeviceHealthProcessMemoryPrivateDataPoint),
	device.Threads:              metric0((*mb).RecordProcessThreadCountDataPoint),
	device.Heap:                 metric0((*mb).RecordDeviceHealthProcessMemoryHeapDataPoint),
	device.GCCycles:             metric0((*mb).RecordGoMemoryGcCyclesDataPoint),
}
