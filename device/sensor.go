package device

// Sensor names one quantity that can be read from a device.
//
// Values are in base units: degrees Celsius, watts, joules, bytes, hertz and
// seconds. Utilizations and the fan speed are ratios from 0 to 1, and flags are
// 0 or 1.
type Sensor uint8

// The sensors. A device has those that its hardware and driver support.
const (
	// Temperature is the core temperature. Above the operating limit, the driver lowers the clocks. Above the slowdown
	// limit, the hardware lowers them. At the shutdown limit, the device turns off.
	Temperature Sensor = iota
	TemperatureOperatingLimit
	TemperatureSlowdownLimit
	TemperatureShutdownLimit
	MemoryTemperature
	MemoryTemperatureOperatingLimit
	MemoryTemperatureSlowdownLimit
	MemoryTemperatureShutdownLimit
	HotspotTemperature
	HotspotTemperatureSlowdownLimit
	HotspotTemperatureShutdownLimit
	// ThermalPressure is the thermal pressure of a whole Mac, from 0 (nominal) to 4.
	ThermalPressure

	// TemperatureMargin is the number of degrees below the operating limit, so it falls as the device gets hotter. Ada
	// and later GPUs report their limits only on this scale.
	TemperatureMargin
	MarginOperatingLimit
	MarginSlowdownLimit
	MarginShutdownLimit
	// MemoryMarginOperatingLimit is the TemperatureMargin at which the driver lowers the clocks to cool the memory.
	MemoryMarginOperatingLimit

	PowerDraw
	PowerLimit
	Energy

	ComputeUtilization
	EncoderUtilization
	DecoderUtilization

	// GraphicsActivity and the rest of this group are the fraction of the collection interval in which a unit was
	// busy.
	GraphicsActivity
	SMActivity  // sm_activity
	SMOccupancy // sm_occupancy
	TensorActivity
	FP16Activity // fp16_activity
	FP32Activity // fp32_activity
	FP64Activity // fp64_activity
	DRAMActivity // dram_activity
	RendererActivity
	TilerActivity

	// MemoryUtilization is how full the memory is, and MemoryActivity is the
	// share of time for which it was being read or written.
	MemoryUtilization
	MemoryActivity
	MemoryUsed
	MemoryFree
	MemoryTotal
	MemoryAllocated
	MemoryReserved

	// The SharedMemory sensors describe host memory that a GPU can use.
	SharedMemoryUsed
	SharedMemoryFree
	SharedMemoryTotal

	FanSpeed
	FanRPM // fan_rpm
	GraphicsClock
	GraphicsClockLimit
	SMClock // sm_clock
	MemoryClock

	PCIeGeneration    // pcie_generation
	PCIeMaxGeneration // pcie_max_generation
	PCIeWidth         // pcie_width
	PCIeMaxWidth      // pcie_max_width
	PCIeTransmit      // pcie_transmit
	PCIeReceive       // pcie_receive
	PCIeReplays       // pcie_replays

	// ThermalThrottling and PowerThrottling are severities: 0 none, 1 by
	// software, 2 by hardware.
	ThermalThrottling
	PowerThrottling

	// PowerCap and the rest of this group are the reasons for lowered clocks. Each has a flag, and most have the total
	// time for which the flag was set.
	PowerCap
	PowerCapTime
	SyncBoost
	SyncBoostTime
	SoftwareThermalSlowdown
	SoftwareThermalSlowdownTime
	HardwareThermalSlowdown
	HardwareThermalSlowdownTime
	PowerBrake
	PowerBrakeTime
	HardwareSlowdown

	// CorrectedErrors and UncorrectedErrors count ECC errors since the last reset. DriverErrors counts errors that the
	// driver reported, such as NVIDIA's Xids.
	CorrectedErrors
	UncorrectedErrors
	DriverErrors
	// DeferredErrors counts uncorrectable errors in memory that no program has read yet.
	DeferredErrors
	// Restarts counts the times that macOS has restarted the GPU.
	Restarts

	RowsRemappedCorrected
	RowsRemappedUncorrected
	RowRemapPending
	RowRemapFailed
	PagesRetiredCorrected
	PagesRetiredUncorrected
	PageRetirementPending
	// SRAMThresholdExceeded and MemoryUnrepairable are the driver's flags for a GPU that should be replaced.
	SRAMThresholdExceeded // sram_threshold_exceeded
	MemoryUnrepairable
	// ChannelRepairPending and TPCRepairPending are set while a memory channel or a compute unit waits for a reset to be replaced.
	ChannelRepairPending
	TPCRepairPending // tpc_repair_pending

	// RecoveryAction is the action that NVIDIA's driver requests, as the driver's numeric code.
	RecoveryAction

	NVLinksUp            // nvlinks_up
	NVLinksDown          // nvlinks_down
	NVLinkTransmit       // nvlink_transmit
	NVLinkReceive        // nvlink_receive
	NVLinkReplayErrors   // nvlink_replay_errors
	NVLinkRecoveryErrors // nvlink_recovery_errors
	NVLinkCRCErrors      // nvlink_crc_errors
	NVLinkReceiveErrors  // nvlink_receive_errors
	// NVLinkIntegrityErrors and the rest of this group exist from NVLink 5. A bit error rate is that of the worst link.
	NVLinkIntegrityErrors       // nvlink_integrity_errors
	NVLinkFailedRecoveries      // nvlink_failed_recoveries
	NVLinkEffectiveErrors       // nvlink_effective_errors
	NVLinkSymbolErrors          // nvlink_symbol_errors
	NVLinkEffectiveBitErrorRate // nvlink_effective_bit_error_rate
	NVLinkSymbolBitErrorRate    // nvlink_symbol_bit_error_rate
	// NVLinksToSwitch counts the links that end at an NVSwitch. It is 0 if they end at other GPUs.
	NVLinksToSwitch // nvlinks_to_switch

	// XGMILinksUp and XGMILinksDown count the links between AMD GPUs.
	XGMILinksUp   // xgmi_links_up
	XGMILinksDown // xgmi_links_down

	// FabricState and the rest of this group describe a GPU's registration with the NVLink fabric, in NVML's numeric codes.
	FabricState
	FabricStatus
	FabricHealthMask
	FabricHealthSummary

	// PortActive is whether an RDMA port can carry traffic. PortLinkUp is whether it has a physical link.
	PortActive
	PortLinkUp
	// PortRate is in bytes per second.
	PortRate
	PortTransmit
	PortReceive
	PortTransmitPackets
	PortReceivePackets
	PortLinkDowns
	PortRecoveries
	PortSymbolErrors
	PortIntegrityErrors
	PortBufferOverruns
	PortReceiveErrors
	PortTransmitDiscards

	// The OpenCL sensors are the capabilities that OpenCL reports for a device.
	OpenCLAvailable         // opencl_available
	OpenCLCompiler          // opencl_compiler
	OpenCLGlobalMemory      // opencl_global_memory
	OpenCLLocalMemory       // opencl_local_memory
	OpenCLLargestAllocation // opencl_largest_allocation
	OpenCLClockLimit        // opencl_clock_limit
	OpenCLComputeUnits      // opencl_compute_units
	OpenCLEstimatedFLOPS    // opencl_estimated_flops

	CPUClock
	CPUClockLimit
	CPUUserUtilization
	CPUSystemUtilization
	CPUUserTime
	CPUSystemTime
	MemoryPrivate
	MemoryVirtual
	Threads
	GCCycles
	Heap

	sensorCount = iota
)

// Cumulative reports whether the sensor is a running total, which only a reset lowers.
func (s Sensor) Cumulative() bool { return sensorSpecs[s].cumulative }

// Plausible reports whether working hardware could return the value. Drivers sometimes return placeholders such as
// 4294967295 from a successful call.
func (s Sensor) Plausible(value float64) bool {
	return value >= sensorSpecs[s].min && value <= sensorSpecs[s].max
}
