package kernellog

// drmPreamble matches the device and the tags before a message. The tags differ between kernel versions.
var drmPreamble = startsWith(`(?:\w+ ` + pciPattern + `: )?` +
	`(?:amdgpu:|\[drm\]|\[drm:\S+(?: \[\w+\])?\]|\*ERROR\*|\{\d+\}|Tile\d+:|GT\d+:| )*`)

const (
	amdProcess = `[Pp]rocess (?P<name>.*?) pid (?P<pid>\d+) thread`
	amdDie     = `(?:socket: \d+, die: \d+,? )?`

	wedgedAndRecovered  = `device wedged, but (?:recovered|no recovery needed)`
	wedgedNeedsRecovery = `device wedged, needs recovery`
)

var amdRules = ruleSet{
	origin:   OriginAMD,
	prefixes: []string{"amdgpu", "[drm:amdgpu_", "[drm] VRAM is lost"},
	preamble: drmPreamble,
	rules: []rule{
		{pattern: startsWith(`ring \S+ timeout, but soft recovered`), code: "amd_soft_recovery"},
		{pattern: startsWith(`ring \S+ timeout`), code: "amd_ring_timeout", awaits: processDetail},
		{pattern: startsWith(`\[\w+\] (?:\S+ )?page fault \(.*? for ` + amdProcess), code: "amd_page_fault"},
		{pattern: startsWith(`\[\w+\] (?:\S+ )?page fault \(`), code: "amd_page_fault", awaits: processDetail},
		{pattern: startsWith(`(?:Process information: |in |for )?` + amdProcess), supplies: processDetail},

		{pattern: startsWith(`Starting \S+ ring reset`), code: "amd_ring_reset"},
		{pattern: startsWith(`Ring \S+ reset fail`), code: "amd_ring_reset_failed"},
		{pattern: startsWith(`Ring \S+ reset succeeded`), code: "amd_ring_reset_succeeded"},
		{pattern: startsWith(`GPU reset begin`), code: "amd_reset"},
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
		{pattern: startsWith(`[Pp]oison is consumed`), code: "amd_ras_poison"},
		{pattern: startsWith(`Saved bad pages\W+\d+\W+reaches threshold`), code: "amd_bad_page_threshold"},
		{pattern: startsWith(`\[Hardware Error\]: Accelerator Check Architecture events logged`), code: "amd_ras_aca"},
	},
}

const intelProcess = `(?:.*? in (?P<name>.*) \[(?P<pid>\d+)\])?`

var intelRules = ruleSet{
	origin:   OriginIntel,
	prefixes: []string{"i915 ", "xe "},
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

		{pattern: startsWith(`\[Hardware Error\]: .*\bCORRECTABLE\b`), code: "intel_corrected_error"},
		{pattern: startsWith(`\[Hardware Error\]: .*\bNON-?FATAL\b`), code: "intel_hardware_error"},
		{pattern: startsWith(`\[Hardware Error\]: .*\bFATAL\b`), code: "intel_fatal_error"},
	},
}
