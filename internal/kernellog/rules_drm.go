package kernellog

// drmPreamble matches the device and the tags before a message. The tags differ between kernel versions.
var drmPreamble = startsWith(`(?:\w+ ` + pciPattern + `: |(?:radeon|i915|xe|kfd kfd): )?` +
	`(?:amdgpu:|\[drm\]|\[drm:\S+(?: \[\w+\])?\]|\*ERROR\*|\{\d+\}|Tile\d+:|GT\d+:| )*`)

const (
	amdProcess = `[Pp]rocess (?P<name>.*?) pid (?P<pid>\d+) thread`
	amdDie     = `(?:socket: \d+, die: \d+,? )?`

	wedgedAndRecovered  = `device wedged, but (?:recovered|no recovery needed)`
	wedgedNeedsRecovery = `device wedged, needs recovery`
)

// The codes that are also used outside their rules.
const (
	amdQueueTimeout    = "amd_queue_timeout"
	amdQueueHang       = "amd_queue_hang"
	amdFirmwareTimeout = "amd_firmware_timeout"
	amdLost            = "amd_lost"
	amdReset           = "amd_reset"
	amdBadPages        = "amd_bad_page_threshold"
	startFailed        = "driver_start_failed"
	computeStartFailed = "compute_start_failed"
)

var (
	// probeFailed is the kernel's own line for any driver, in its older and its newer wording.
	probeFailed = rule{
		pattern: startsWith(`probe (?:of ` + pciPattern + `|with driver \w+) failed with error`),
		code:    startFailed, duplicateOf: []string{startFailed, xidFallenOffBus},
	}
	driverStarted = rule{pattern: startsWith(`Initialized \w+ [\d. ]+ for ` + pciPattern + ` on minor`), recovered: true}
)

var amdRules = ruleSet{
	origin: OriginAMD,
	prefixes: []string{
		"amdgpu", "radeon", "kfd kfd: ", "[drm:amdgpu_", "[drm:mes_v", "[drm:gfx_v", "[drm] VRAM is lost", "[drm] Initialized amdgpu ", "[drm] Initialized radeon ",
		// Older kernels give amdkfd's lines no prefix.
		"qcm fence wait ", "The cp might be ", "cp queue preemption ",
	},
	preamble: drmPreamble,
	rules: []rule{
		{pattern: startsWith(`ring \S+ timeout, but soft recovered`), code: "amd_soft_recovery"},
		{pattern: startsWith(`ring \S+ timeout`), code: "amd_ring_timeout", awaits: processDetail},
		{pattern: startsWith(`\[\w+\] (?:\S+ )?page fault \(.*? for ` + amdProcess), code: "amd_page_fault"},
		{pattern: startsWith(`\[\w+\] (?:\S+ )?page fault \(`), code: "amd_page_fault", awaits: processDetail},
		{pattern: startsWith(`(?:Process information: |in |for )?` + amdProcess), supplies: processDetail},

		{pattern: startsWith(`sq_intr: error`), code: "amd_shader_error"},
		{pattern: startsWith(`Illegal (?:register access|instruction|opcode) in command stream`), code: "amd_illegal_command"},

		{
			pattern: startsWith(`MES(?:\([\d, ]+\))? failed to respon|failed to (?:add|remove) hardware queue (?:to|from) MES|qcm fence wait loop timeout|` +
				`(?:XCC \d+: )?Queue preemption failed|HIQ MQD's queue_doorbell_id0 is not 0|cp queue preemption time out|` +
				`cp queue pipe \d+ queue \d+ preemption failed|Failed to evict (?:queue|process queues)`),
			code: amdQueueTimeout,
		},
		{
			pattern: startsWith(`(?:MES|The cp) might be in (?:an )?unrecoverable state|MES(?:\([\d, ]+\))? ring buffer is full|GPU recovery disabled`),
			code:    amdQueueHang,
		},
		// The number after "tid" is the process id.
		{pattern: startsWith(`Queues reset on process (?P<name>.*?) tid (?P<pid>\d+) thread`), code: "amd_queue_reset"},

		{pattern: startsWith(`device lost from bus`), code: amdLost},
		{pattern: startsWith(`SMU: (?:I'm not done with your previous command|response:0xFFFFFFFF|No response)`), code: amdFirmwareTimeout},
		{pattern: startsWith(`ERROR: GPU (?:over temperature range\(SW CTF\)|HW Critical Temperature Fault)`), code: "amd_critical_temperature"},
		{pattern: startsWith(`amdgpu_device_ip_resume failed`), code: "amd_resume_failed"},
		{pattern: startsWith(`Fatal error during GPU init`), code: startFailed},
		{pattern: startsWith(`device \w+:\w+ NOT added due to errors`), code: computeStartFailed},
		probeFailed,
		driverStarted,

		{pattern: startsWith(`Starting \S+ ring reset`), code: "amd_ring_reset"},
		{pattern: startsWith(`Ring \S+ reset fail`), code: "amd_ring_reset_failed"},
		{pattern: startsWith(`Ring \S+ reset succeeded`), code: "amd_ring_reset_succeeded"},
		{pattern: startsWith(`GPU reset begin`), code: amdReset},
		{pattern: startsWith(`VRAM is lost`), code: "amd_vram_lost"},
		// "GPU reset succeeded" without a number is logged in the middle of a reset, which can still fail.
		{pattern: startsWith(`GPU reset\(\d+\) succeeded`), code: "amd_reset_succeeded", recovered: true},
		{pattern: startsWith(`GPU reset\(\d+\) failed`), code: "amd_reset_failed"},
		{pattern: startsWith(`GPU reset end with ret = -\d`), code: "amd_reset_failed", duplicateOf: []string{"amd_reset_failed"}},
		{pattern: startsWith(`GPU Recovery Failed`), code: "amd_reset_failed", duplicateOf: []string{"amd_reset_failed"}},
		{
			// This line also follows the reset of a single ring, which must not be reported as a reset of the device.
			pattern: startsWith(wedgedAndRecovered), code: "amd_reset_succeeded", recovered: true,
			duplicateOf: []string{"amd_reset_succeeded", "amd_ring_reset_succeeded"},
		},
		{pattern: startsWith(wedgedNeedsRecovery), code: "amd_wedged"},

		// Only the number of "new" errors is a count. Other numbers are running totals, and lines with "in total" are duplicates.
		{pattern: startsWith(amdDie + `(?:(?P<count>[1-9]\d*) new|[1-9]\d*) correctable hardware errors detected in \S+ block`), code: "amd_ras_correctable"},
		{pattern: startsWith(amdDie + `(?:(?P<count>[1-9]\d*) new|[1-9]\d*) uncorrectable hardware errors detected in \S+ block`), code: "amd_ras_uncorrectable"},
		{pattern: startsWith(`uncorrectable hardware error ?\(`), code: "amd_ras_uncorrectable"},
		{pattern: startsWith(amdDie + `(?:(?P<count>[1-9]\d*) new|[1-9]\d*) deferred hardware errors detected in \S+ block`), code: "amd_ras_deferred"},
		{pattern: startsWith(`Poison is created, no user action`), code: "amd_ras_deferred"},
		{pattern: startsWith(`[Pp]oison is consumed|RAS poison consumption, `), code: "amd_ras_poison"},
		{pattern: startsWith(`GPU reset for \S+ RAS poison consumption`), code: "amd_ras_poison", duplicateOf: []string{"amd_ras_poison"}},
		{pattern: startsWith(`Saved bad pages\W+\d+\W+reaches threshold|RAS records:\d+ exceed`), code: amdBadPages},
		{pattern: startsWith(`\[Hardware Error\]: Accelerator Check Architecture events logged`), code: "amd_ras_aca"},

		// Any other line may show which card a neighbouring line is about.
		{pattern: startsWith(``), supplies: addressDetail},
	},
}

const intelProcess = `(?:.*? in (?P<name>.*) \[(?P<pid>\d+)\])?`

var intelRules = ruleSet{
	origin:   OriginIntel,
	prefixes: []string{"i915 ", "i915: ", "xe ", "xe: ", "[drm] Initialized i915 ", "[drm] Initialized xe "},
	preamble: drmPreamble,
	rules: []rule{
		// This rule is first because its line starts with a process name, which could match any rule below.
		{pattern: startsWith(`(?P<name>.*)\[(?P<pid>\d+)\] context reset due to GPU hang`), code: "intel_context_reset", duplicateOf: []string{"intel_gpu_hang"}},
		{pattern: startsWith(`GPU HANG: ` + intelProcess), code: "intel_gpu_hang"},
		{pattern: startsWith(`Timedout job: ` + intelProcess), code: "intel_job_timeout"},
		{pattern: startsWith(`Fault response: Unsuccessful`), code: "intel_page_fault"},

		{pattern: startsWith(`Resetting chip for |reset started$`), code: "intel_reset"},
		{pattern: startsWith(`Resetting \w+ for |Engine reset: `), code: "intel_engine_reset"},
		{pattern: startsWith(`\w+ reset request timed out`), code: "intel_engine_reset_failed"},
		{pattern: startsWith(`reset done$`), code: "intel_reset_succeeded", recovered: true},
		{pattern: startsWith(wedgedAndRecovered), code: "intel_reset_succeeded", recovered: true, duplicateOf: []string{"intel_reset_succeeded"}},
		{pattern: startsWith(`Failed to reset chip|CRITICAL: Xe has declared device \S+ as wedged`), code: "intel_wedged"},
		{pattern: startsWith(wedgedNeedsRecovery), code: "intel_wedged", duplicateOf: []string{"intel_wedged"}},

		{pattern: startsWith(`Device initialization failed`), code: startFailed},
		{pattern: startsWith(`Failed to initialize GPU, declaring it wedged`), code: computeStartFailed},
		probeFailed,
		driverStarted,

		{pattern: startsWith(`\[Hardware Error\]: .*\bCORRECTABLE\b`), code: "intel_corrected_error"},
		{pattern: startsWith(`\[Hardware Error\]: .*\bNON-?FATAL\b`), code: "intel_hardware_error"},
		{pattern: startsWith(`\[Hardware Error\]: .*\bFATAL\b`), code: "intel_fatal_error"},
	},
}
