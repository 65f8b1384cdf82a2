//go:build linux

package main

import (
	"context"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// phaseOf returns a phase of a GPU under the built-in load at 100 W. It has one round per second, with the given values of one
// series.
func phaseOf(series string, collected, printed []float64) *phase {
	p := &phase{loaded: "gpu", onlyBuiltInLoad: true, history: map[string][]report{}}
	captureAt := func(i int) *capture {
		d := smi.Device{ID: "gpu", GPU: &smi.GPU{Values: smi.Values{"uuid": "gpu", "pci/tx_util": "20480 KB/s"}}, Readings: map[string]float64{"hw.power{gpu}": 100}}
		if printed != nil {
			d.Readings[series] = printed[i]
		}
		return &capture{devices: []smi.Device{d}}
	}
	for i := range 3 {
		r := report{time: time.Unix(int64(i), 0), values: map[string]float64{}, counters: map[string]bool{"device_health.nvlink.io{receive}": true}}
		if collected != nil {
			r.values[series] = collected[i]
		}
		p.rounds = append(p.rounds, round{captureAt(i), captureAt(i + 1), map[string]report{"gpu": r}})
		p.history["gpu"] = append(p.history["gpu"], r)
	}
	return p
}

func TestOutcomeOfAReading(t *testing.T) {
	type values = []float64
	for _, c := range []struct {
		reason, series     string
		collected, printed values
		want               outcome
	}{
		{"the value rose between the captures", "hw.temperature{core}", values{45, 55, 65}, values{40, 50, 60, 70}, agrees},
		{"the value is at the tolerance", "hw.temperature{core}", values{42, 38, 42}, values{40, 40, 40, 40}, agrees},
		{"the value is outside the tolerance", "hw.temperature{core}", values{43, 37, 40}, values{40, 40, 40, 40}, mismatch},
		{"one round is an outlier", "hw.power{gpu}", values{300, 100, 107}, values{100, 100, 100, 100}, agrees},
		{"a flag changes quickly", smi.Throttling("power_cap"), values{0, 1, 0}, values{1, 1, 1, 1}, agrees},
		{"a flag is never set", smi.Throttling("power_cap"), values{0, 0, 0}, values{1, 1, 1, 1}, mismatch},
		{"a counter is outside the range of the captures", "device_health.pcie.replays", values{1, 2, 5}, values{1, 2, 3, 4}, mismatch},
		{"the value is missing", "hw.fan.speed_ratio", nil, values{1, 1, 1, 1}, mismatch},
		{"an old driver has no field for it", "device_health.throttling.time{power_brake}", nil, values{0, 0, 0, 0}, knownGap},
		{"nvidia-smi prints N/A", "hw.fan.speed_ratio", values{1, 1, 1}, nil, onlyCollector},
		{"energy follows power", "hw.energy{gpu}", values{1000, 1090, 1210}, nil, plausible},
		{"energy is in millijoules", "hw.energy{gpu}", values{0, 1e5, 2e5}, nil, mismatch},
		{"traffic is in KiB", "hw.gpu.io{transmit}", values{0, 20480, 40960}, nil, mismatch},
		{"the SMs are idle under load", "device_health.gpu.activity{sm}", values{0.01, 0.01, 0.01}, nil, mismatch},
		{"the wrong unit is busy", "device_health.gpu.activity{tensor}", values{0.6, 0.6, 0.6}, nil, mismatch},
		{"a counter decreased", "device_health.nvlink.io{receive}", values{5, 9, 7}, nil, mismatch},
		{"there is no expected value", "device_health.nvlink.io{receive}", values{5, 5, 7}, nil, unchecked},
	} {
		got := map[string]string{}
		for _, f := range phaseOf(c.series, c.collected, c.printed).evaluate() {
			got[f.Series] = f.Outcome.String()
		}
		assert.Equal(t, c.want.String(), got[c.series], c.reason)
	}
}

func TestADeviceThatOnlyOneSourceReportsIsAMismatch(t *testing.T) {
	p := phaseOf("", nil, nil)
	p.rounds[2].collected = map[string]report{"nvidia-0": {}}
	r := results{findings: p.evaluate()}
	assert.Contains(t, r.Headline(), "Mismatches: 2.")
	if assert.Len(t, r.Mismatches(), 1) {
		assert.Contains(t, r.Mismatches()[0].Device, "and 1 more")
	}
	assert.Equal(t, exitMismatch, r.status())
}

func TestOnlyAFreeAndAllowedGPUIsChosen(t *testing.T) {
	log := &smi.Log{GPUs: []smi.GPU{
		{Values: smi.Values{"uuid": "GPU-aa"}, Processes: []smi.Values{{}}},
		{Values: smi.Values{"uuid": "GPU-bb", "utilization/gpu_util": "80 %"}},
		{Values: smi.Values{"uuid": "GPU-cc", "fb_memory_usage/used": "9000 MiB"}},
		{Values: smi.Values{"uuid": "GPU-dd", "mig_mode/current_mig": "Enabled"}},
		{Values: smi.Values{"uuid": "GPU-ee"}},
		{Values: smi.Values{"uuid": "GPU-ff"}},
	}}
	for _, c := range []struct {
		list              string
		restricted, share bool
		want              string
	}{
		{"", false, false, "GPU-ee"},
		{"", true, true, ""},
		{"0, 5", true, true, "GPU-ff"},
		{"gpu-F", true, false, "GPU-ff"},
		{"0,1,2,3", true, false, ""},
		{"2", true, true, "GPU-cc"},
	} {
		got := ""
		if d := choose(candidates(log.Devices(nil), c.list, c.restricted), c.share); d != nil {
			got = d.ID
		}
		assert.Equal(t, c.want, got, c.list)
	}
}

func TestAFunctionSleepsOnlyIfMostCallsSleep(t *testing.T) {
	sleeps := map[string]bool{}
	for _, timing := range summarize("", parseCalls(`asleep 0 1 20000000 9000 1 0
preempted 0 1 20000000 9000 0 0
spinning 0 1 20000000 19900000 1 0
once 0 1 20000000 9000 1 0
once 0 1 9000 9000 0 0
nvmlEventSetWait_v2 0 1 5000000000 9000 1 10
cut 0 1`)) {
		sleeps[timing.Name] = timing.Sleeps()
	}
	assert.Equal(t, map[string]bool{"asleep": true, "preempted": false, "spinning": false, "once": false}, sleeps)
}

func TestAChangeWithinTheNoiseIsMarked(t *testing.T) {
	off := &cost{rates: []float64{99, 100, 101}}
	assert.Equal(t, "-1.00%, within the spread", (&cost{rates: []float64{98, 99, 100}}).ChangeFrom(off))
	assert.Equal(t, "-5.00%", (&cost{rates: []float64{94, 95, 96}}).ChangeFrom(off))
}

func TestOnlyTheProgressOfAUsersCommandIsCounted(t *testing.T) {
	s := &session{target: &smi.Device{}, options: &options{
		progress: regexp.MustCompile(`^step`), timeout: telemetrytest.Timeout,
		command: []string{"sh", "-c", `echo step; read go <"$0"; printf 'batch\nstep 1\rstep 2\rloss\nstep 3\ndone\n'; sleep 60`, t.TempDir() + "/go"},
	}}
	mustRun(t, "mkfifo", s.command[3])
	l, err := s.startLoad(context.Background())
	require.NoError(t, err)
	defer l.stop()
	mustRun(t, "sh", "-c", `echo >"$0"`, s.command[3])
	require.NoError(t, l.await(context.Background(), telemetrytest.Timeout, func() bool { return regexp.MustCompile("done$").MatchString(l.output()) }))
	assert.Equal(t, 3, l.takeSteps().count)
}
