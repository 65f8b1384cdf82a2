package device

type sensorSpec struct {
	min, max   float64
	cumulative bool
}

// The ranges are wide on purpose. They reject placeholder values and wrapped counters; they are not health limits.
var (
	celsius      = sensorSpec{min: -60, max: 200}
	celsiusLimit = sensorSpec{min: 30, max: 200}
	margin       = sensorSpec{min: -100, max: 200}
	ratio        = sensorSpec{max: 1}
	flag         = sensorSpec{max: 1}
	severity     = sensorSpec{max: 2}
	size         = sensorSpec{max: 1 << 56}
	capacity     = sensorSpec{min: 1, max: size.max}
	hertz        = sensorSpec{max: 100e9}
	generation   = sensorSpec{min: 1, max: 10}
	lanes        = sensorSpec{min: 1, max: 32}
	count        = sensorSpec{max: 1 << 24}
	// A process can briefly exceed its cgroup's quota.
	cpuShare     = sensorSpec{max: 1000}
	totalCount   = sensorSpec{max: 1 << 53, cumulative: true}
	totalBytes   = sensorSpec{max: 1 << 62, cumulative: true}
	totalSeconds = sensorSpec{max: 2e9, cumulative: true}
	totalCPUTime = sensorSpec{max: 1e12, cumulative: true}
)

var sensorSpecs = [sensorCount]sensorSpec{
	Temperature:                     celsius,
	TemperatureOperatingLimit:       celsiusLimit,
	TemperatureSlowdownLimit:        celsiusLimit,
	TemperatureShutdownLimit:        celsiusLimit,
	MemoryTemperature:               celsius,
	MemoryTemperatureOperatingLimit: celsiusLimit,
	MemoryTemperatureSlowdownLimit:  celsiusLimit,
	MemoryTemperatureShutdownLimit:  celsiusLimit,
	HotspotTemperature:              celsius,
	HotspotTemperatureSlowdownLimit: celsiusLimit,
	HotspotTemperatureShutdownLimit: celsiusLimit,
	ThermalPressure:                 {max: 4},
	TemperatureMargin:               margin,
	MarginOperatingLimit:            margin,
	MarginSlowdownLimit:             margin,
	MarginShutdownLimit:             margin,
	MemoryMarginOperatingLimit:      margin,

	PowerDraw:  {max: 20e3},
	PowerLimit: {min: 1, max: 20e3},
	Energy:     {max: 1e13, cumulative: true},

	ComputeUtilization: ratio,
	EncoderUtilization: ratio,
	DecoderUtilization: ratio,
	GraphicsActivity:   ratio,
	SMActivity:         ratio,
	SMOccupancy:        ratio,
	TensorActivity:     ratio,
	FP16Activity:       ratio,
	FP32Activity:       ratio,
	FP64Activity:       ratio,
	DRAMActivity:       ratio,
	RendererActivity:   ratio,
	TilerActivity:      ratio,

	MemoryUtilization: ratio,
	MemoryActivity:    ratio,
	MemoryUsed:        size,
	MemoryFree:        size,
	MemoryTotal:       capacity,
	MemoryReserved:    size,
	MemoryAllocated:   size,
	SharedMemoryUsed:  size,
	SharedMemoryFree:  size,
	SharedMemoryTotal: capacity,

	// For NVIDIA, 100% is the speed at the noise limit, and a fan can exceed it.
	FanSpeed:           {max: 2},
	FanRPM:             {max: 50e3},
	GraphicsClock:      hertz,
	GraphicsClockLimit: {min: 1, max: hertz.max},
	SMClock:            hertz,
	MemoryClock:        hertz,

	PCIeGeneration:    generation,
	PCIeMaxGeneration: generation,
	PCIeWidth:         lanes,
	PCIeMaxWidth:      lanes,
	PCIeTransmit:      totalBytes,
	PCIeReceive:       totalBytes,
	PCIeReplays:       totalCount,

	ThermalThrottling:           severity,
	PowerThrottling:             severity,
	PowerCap:                    flag,
	PowerCapTime:                totalSeconds,
	SyncBoost:                   flag,
	SyncBoostTime:               totalSeconds,
	SoftwareThermalSlowdown:     flag,
	SoftwareThermalSlowdownTime: totalSeconds,
	HardwareThermalSlowdown:     flag,
	HardwareThermalSlowdownTime: totalSeconds,
	PowerBrake:                  flag,
	PowerBrakeTime:              totalSeconds,
	HardwareSlowdown:            flag,

	CorrectedErrors:         totalCount,
	UncorrectedErrors:       totalCount,
	DriverErrors:            totalCount,
	DeferredErrors:          totalCount,
	Restarts:                totalCount,
	RowsRemappedCorrected:   count,
	RowsRemappedUncorrected: count,
	RowRemapPending:         flag,
	RowRemapFailed:          flag,
	PagesRetiredCorrected:   count,
	PagesRetiredUncorrected: count,
	PageRetirementPending:   flag,
	SRAMThresholdExceeded:   flag,
	MemoryUnrepairable:      flag,
	ChannelRepairPending:    flag,
	TPCRepairPending:        flag,
	RecoveryAction:          {max: 64},

	NVLinksUp:            count,
	NVLinksDown:          count,
	NVLinkTransmit:       totalBytes,
	NVLinkReceive:        totalBytes,
	NVLinkReplayErrors:   totalCount,
	NVLinkRecoveryErrors: totalCount,
	NVLinkCRCErrors:      totalCount,
	NVLinkReceiveErrors:  totalCount,

	NVLinkIntegrityErrors:       totalCount,
	NVLinkFailedRecoveries:      totalCount,
	NVLinkEffectiveErrors:       totalCount,
	NVLinkSymbolErrors:          totalCount,
	NVLinkEffectiveBitErrorRate: ratio,
	NVLinkSymbolBitErrorRate:    ratio,
	NVLinksToSwitch:             count,

	XGMILinksUp:   count,
	XGMILinksDown: count,

	FabricState:         {min: 1, max: 3},
	FabricStatus:        {max: 999},
	FabricHealthMask:    {max: 1<<32 - 2},
	FabricHealthSummary: {min: 1, max: 3},

	PortActive:           flag,
	PortLinkUp:           flag,
	PortRate:             {min: 1, max: 1e13},
	PortTransmit:         totalBytes,
	PortReceive:          totalBytes,
	PortTransmitPackets:  totalCount,
	PortReceivePackets:   totalCount,
	PortLinkDowns:        totalCount,
	PortRecoveries:       totalCount,
	PortSymbolErrors:     totalCount,
	PortIntegrityErrors:  totalCount,
	PortBufferOverruns:   totalCount,
	PortReceiveErrors:    totalCount,
	PortTransmitDiscards: totalCount,

	OpenCLAvailable:         flag,
	OpenCLCompiler:          flag,
	OpenCLGlobalMemory:      capacity,
	OpenCLLocalMemory:       size,
	OpenCLLargestAllocation: capacity,
	OpenCLClockLimit:        {min: 1, max: hertz.max},
	OpenCLComputeUnits:      {min: 1, max: count.max},
	OpenCLEstimatedFLOPS:    {min: 1, max: 1e18},

	CPUClock:             {min: 1, max: hertz.max},
	CPUClockLimit:        {min: 1, max: hertz.max},
	CPUUserUtilization:   cpuShare,
	CPUSystemUtilization: cpuShare,
	CPUUserTime:          totalCPUTime,
	CPUSystemTime:        totalCPUTime,
	MemoryPrivate:        size,
	MemoryVirtual:        size,
	Threads:              count,
	GCCycles:             totalCount,
	Heap:                 size,
}

// sensorLimits lists the sensors that hold another sensor's limits.
var sensorLimits = map[Sensor][]Sensor{
	Temperature:        {TemperatureOperatingLimit, TemperatureSlowdownLimit, TemperatureShutdownLimit},
	MemoryTemperature:  {MemoryTemperatureOperatingLimit, MemoryTemperatureSlowdownLimit, MemoryTemperatureShutdownLimit},
	HotspotTemperature: {HotspotTemperatureSlowdownLimit, HotspotTemperatureShutdownLimit},
	SharedMemoryUsed:   {SharedMemoryTotal},
	TemperatureMargin:  {MarginOperatingLimit, MarginSlowdownLimit, MarginShutdownLimit},
	PowerDraw:          {PowerLimit},
	GraphicsClock:      {GraphicsClockLimit},
	MemoryUsed:         {MemoryTotal},
	PCIeGeneration:     {PCIeMaxGeneration},
	PCIeWidth:          {PCIeMaxWidth},
	CPUClock:           {CPUClockLimit},
}
