package kernellog

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	ringTimeout  = onAMD + "ring comp_1.0.1 timeout, signaled seq=5, emitted seq=6"
	ringProcess  = onAMD + " Process train pid 700 thread train pid 701"
	fenceTimeout = "amdgpu: qcm fence wait loop timeout expired"
	mesTimeout   = "MES failed to respond to msg=SET_SHADER_DEBUGGER"
	fallenOff    = "NVRM: GPU 0000:1a:00.0: GPU has fallen off the bus."
	apeiHeader   = "{7}[Hardware Error]: Hardware error from APEI Generic Hardware Error Source: 0"
)

var faults = map[string]struct {
	texts []string
	want  string
}{
	"off the bus":              {[]string{xid(79), xid(154), fallenOff}, "79 0000:1a:00.0 700 train; 154 0000:1a:00.0 700 train"},
	"another GPU off the bus":  {[]string{fallenOff, "NVRM: GPU 0000:1b:00.0: GPU has fallen off the bus."}, "79 0000:1a:00.0; 79 0000:1b:00.0"},
	"each repeat is a message": {[]string{fallenOff, fallenOff, fallenOff}, "79 0000:1a:00.0; 79 0000:1a:00.0; 79 0000:1a:00.0"},
	"process on a later line":  {[]string{ringTimeout, "eth0: link up", ringProcess}, "amd_ring_timeout 0000:2a:00.0 700 train"},
	"another GPU's process":    {[]string{ringTimeout, "amdgpu 0000:2b:00.0:  Process b pid 8 thread b pid 8"}, "amd_ring_timeout 0000:2a:00.0"},
	"order is kept":            {[]string{ringTimeout, onAMD + "GPU reset begin!"}, "amd_ring_timeout 0000:2a:00.0; amd_reset 0000:2a:00.0"},
	"no address on old kernels": {[]string{
		"[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring sdma1 timeout, signaled seq=5, emitted seq=6",
		"[drm:amdgpu_job_timedout [amdgpu]] *ERROR* Process information: process train pid 700 thread t pid 701",
	}, "amd_ring_timeout 700 train"},
	"the card whose reset follows": {[]string{
		"amdgpu 0000:2b:00.0: amdgpu: SMU is resumed successfully!", fenceTimeout, onAMD + "GPU reset begin!",
	}, "amd_queue_timeout 0000:2a:00.0; amd_reset 0000:2a:00.0"},
	"the only card in the lines nearby": {[]string{fenceTimeout, onAMD + "Dumping IP State"}, "amd_queue_timeout 0000:2a:00.0"},
	"two cards in the lines nearby":     {[]string{onAMD + "Dumping IP State", "amdgpu 0000:2b:00.0: Dumping IP State", fenceTimeout}, "amd_queue_timeout"},
	"another vendor's card nearby":      {[]string{fenceTimeout, xid(13)}, "amd_queue_timeout; 13 0000:1a:00.0 700 train"},
	"a new hang after a reset": {
		[]string{onAMD + mesTimeout, onAMD + "GPU reset(1) succeeded!", onAMD + mesTimeout},
		"amd_queue_timeout 0000:2a:00.0; amd_reset_succeeded 0000:2a:00.0 recovered; amd_queue_timeout 0000:2a:00.0",
	},
	"hangs of two cards": {[]string{onAMD + mesTimeout, "amdgpu 0000:2b:00.0: " + mesTimeout}, "amd_queue_timeout 0000:2a:00.0; amd_queue_timeout 0000:2b:00.0"},
	"a reset that fails half-way": {[]string{
		onAMD + "GPU reset succeeded, trying to resume", onAMD + "GPU reset(3) failed", onAMD + "GPU reset end with ret = -110",
		"[drm:amdgpu_job_timedout [amdgpu]] *ERROR* GPU Recovery Failed: -110",
	}, "amd_reset_failed 0000:2a:00.0"},
	"a ring reset is not a device reset": {
		[]string{onAMD + "Ring sdma0 reset succeeded", onAMD + "[drm] device wedged, but no recovery needed"},
		"amd_ring_reset_succeeded 0000:2a:00.0",
	},
	"a hang and its context": {[]string{
		"i915 0000:00:02.0: [drm] GPU HANG: ecode 12:1:0, in train [700]",
		"i915 0000:00:02.0: [drm] train[700] context reset due to GPU hang",
	}, "intel_gpu_hang 0000:00:02.0 700 train"},
	"corrected by firmware": {[]string{apeiHeader, "{7}[Hardware Error]: event severity: corrected"}, "apei_corrected"},
	"not corrected":         {[]string{apeiHeader, "{7}[Hardware Error]: event severity: recoverable"}, "apei_uncorrected"},
}

func TestLinesOfOneFaultAreMerged(t *testing.T) {
	for name, fault := range faults {
		assert.Equal(t, fault.want, summarize(messagesFrom(t, fault.texts...)), name)
	}
}

func TestLinesFarApartAreNotOneFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaderFixture(t, backlog{})
		r.send(kernelRecord(1, xid(79)) + kernelRecord(2, ringTimeout) + kernelRecord(60_000, ringProcess) + kernelRecord(60_001, fallenOff))
		assert.Equal(t, "79 0000:1a:00.0 700 train; amd_ring_timeout 0000:2a:00.0; 79 0000:1a:00.0", summarize(r.handled()))
	})
}

func TestALineFarAwayNamesNoCard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaderFixture(t, backlog{})
		r.send(kernelRecord(1, onAMD+"Dumping IP State") + kernelRecord(60_000, fenceTimeout) + kernelRecord(120_000, onAMD+"GPU reset begin!"))
		assert.Equal(t, "amd_queue_timeout; amd_reset 0000:2a:00.0", summarize(r.handled()))
	})
}

func TestAHangThatLastsIsReportedEveryFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaderFixture(t, backlog{})
		for second := 0; second < 12*60; second += 3 {
			r.send(kernelRecord(second*1000, onAMD+mesTimeout))
		}
		assert.Len(t, r.handled(), 3)
	})
}

func TestOnlyAnAwaitedDetailDelaysAMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaderFixture(t, backlog{})
		r.send(kernelRecord(1, xid(79)))
		assert.Len(t, r.handled(), 1)

		r.send(kernelRecord(2, ringTimeout))
		time.Sleep(19 * time.Millisecond)
		r.send(kernelRecord(3, "eth0: link up"))
		assert.Empty(t, r.handled())
		time.Sleep(time.Millisecond)
		assert.Len(t, r.handled(), 1)
	})
}
