package drm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func address(number int) string { return fmt.Sprintf("0000:%02x:00.0", number+1) }

// hostWithCards has some of amdgpu's cards, each with every file that is read.
func hostWithCards(tb testing.TB, cards int) string {
	root := tb.TempDir()
	for i := range cards {
		files := map[string]string{
			"uevent": "DRIVER=amdgpu\nPCI_ID=1002:744C\nPCI_SLOT_NAME=" + address(i), "power/runtime_status": "active\n",
			"gpu_metrics": table(version{1, 3}, 120, 112, 0, 0), "ras/umc_err_count": "ue: 0\nce: 0\n", "ras/gfx_err_count": "ue: 0\nce: 0\n",
			"hwmon/hwmon0/name": "amdgpu\n", "current_link_speed": "16.0 GT/s PCIe\n", "max_link_speed": "16.0 GT/s PCIe\n",
			"current_link_width": "16\n", "max_link_width": "16\n",
		}
		for _, g := range amdGauges {
			if dir, name := filepath.Split(g.path); dir == "hwmon/" {
				files["hwmon/hwmon0/"+name] = "50000\n"
			} else {
				files[name] = "50\n"
			}
		}
		telemetrytest.Tree(tb, filepath.Join(root, drmClass, fmt.Sprint("card", i), "device"), files)
	}
	return root
}

// running is a backend, and the sink of its reports.
type running struct {
	*Backend
	due     chan struct{}
	reports chan backend.Report
	stop    func()
}

func (r *running) Report(report backend.Report) { r.reports <- report }

func (*running) Error(device.Error) {}

func (r *running) collected() backend.Report {
	r.due <- struct{}{}
	return <-r.reports
}

func run(tb testing.TB, settings backend.Settings) *running {
	settings.Interval, settings.Timeout = time.Second, telemetrytest.Patience
	if settings.Wanted == nil {
		settings.Wanted = func(*device.Identity) bool { return true }
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &running{Backend: New(DefaultConfig(), settings), due: make(chan struct{}), reports: make(chan backend.Report, 10)}
	go r.Run(ctx, r.due, r)
	r.stop = func() {
		cancel()
		<-r.stopped
	}
	tb.Cleanup(r.stop)
	return r
}

func reasons(report backend.Report) map[string]device.Reason {
	found := map[string]device.Reason{}
	for _, observation := range report.Devices {
		found[observation.ID] = observation.Outage.Reason
	}
	return found
}

func TestHostWithNoCardsIsSilentUnlessTheBackendIsNamed(t *testing.T) {
	root := hostWithCards(t, 0)
	report := run(t, backend.Settings{RootPath: root}).collected()
	assert.Equal(t, backend.Absent, report.Presence)
	assert.True(t, report.Complete, "the kernel log waits for that")

	report = run(t, backend.Settings{RootPath: root, Named: true}).collected()
	assert.Equal(t, backend.Down, report.Presence)
	assert.Contains(t, report.Problem.Detail, "needs Linux, and the host's /sys under root_path")
}

func TestUnwantedCardsAreNoProblem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := hostWithCards(t, 2)
		second := func(identity *device.Identity) bool { return identity.ID == address(1) }
		report := run(t, backend.Settings{RootPath: root, Named: true, Wanted: second}).collected()
		assert.Equal(t, map[string]device.Reason{address(1): device.ReasonNone}, reasons(report))

		report = run(t, backend.Settings{RootPath: root, Named: true, Wanted: func(*device.Identity) bool { return false }}).collected()
		assert.Equal(t, backend.Report{Presence: backend.Up, Complete: true, Devices: []backend.Observation{}}, report)
	})
}

func TestPauseLastsUntilEveryoneResumesOrItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx := run(t, backend.Settings{RootPath: hostWithCards(t, 1)}), t.Context()
		r.collected()
		expect := func(err error, reason device.Reason) {
			t.Helper()
			require.NoError(t, err)
			report := <-r.reports
			assert.Equal(t, reason, report.Problem.Reason)
			assert.Equal(t, reason, report.Devices[0].Outage.Reason)
			assert.Equal(t, reason == device.ReasonNone, len(report.Devices[0].Readings) > 0)
		}
		expect(r.Pause(ctx, backend.Operator, time.Hour), device.ReasonPaused)
		expect(r.Pause(ctx, backend.Recovery, time.Hour), device.ReasonPaused)
		expect(r.Resume(ctx, backend.Recovery), device.ReasonPaused)
		expect(r.Resume(ctx, backend.Operator), device.ReasonNone)
		expect(r.Pause(ctx, backend.Operator, time.Minute), device.ReasonPaused)
		time.Sleep(time.Minute)
		assert.NotEmpty(t, r.collected().Devices[0].Readings)
	})
}

func TestOnlyAVanishedCardIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := hostWithCards(t, 2)
		r := run(t, backend.Settings{RootPath: root})
		r.collected()
		require.NoError(t, os.RemoveAll(filepath.Join(root, drmClass, "card0")))
		require.NoError(t, r.Forget(t.Context(), address(1)))
		assert.Equal(t, map[string]device.Reason{address(0): device.ReasonVanished, address(1): device.ReasonNone}, reasons(<-r.reports))
		require.NoError(t, r.Forget(t.Context(), address(0)))
		assert.Equal(t, map[string]device.Reason{address(1): device.ReasonNone}, reasons(<-r.reports))
	})
}

// BenchmarkCollection measures the backend alone, on files that cost no driver anything.
func BenchmarkCollection(b *testing.B) {
	for _, cards := range []int{0, 8, 80} {
		b.Run(fmt.Sprint(cards, "Cards"), func(b *testing.B) {
			r := run(b, backend.Settings{RootPath: hostWithCards(b, cards)})
			r.collected()
			b.ReportAllocs()
			for b.Loop() {
				r.collected()
			}
		})
	}
}
