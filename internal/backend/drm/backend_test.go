package drm

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/backendtest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func address(number int) string { return fmt.Sprintf("0000:%02x:00.0", number+1) }

// hostWithCards returns the root of a host with amdgpu cards. Each card has every file that the backend reads.
func hostWithCards(tb testing.TB, cards int) string {
	root := tb.TempDir()
	for i := range cards {
		files := map[string]string{
			"uevent": "DRIVER=amdgpu\nPCI_ID=1002:744C\nPCI_SLOT_NAME=" + address(i), "power/runtime_status": "active\n",
			"gpu_metrics": gpuMetricsFile(metricsVersion{1, 3}, 120, 112, 0, 0), "ras/umc_err_count": "ue: 0\nce: 0\n", "ras/gfx_err_count": "ue: 0\nce: 0\n",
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

func run(tb testing.TB, root string, named bool) *backendtest.Recorder {
	settings := backendtest.Settings()
	settings.Named = named
	r := backendtest.Run(tb, settings, &Description, New(Config{}, backend.Settings{Root: host.Root(root), Interval: settings.Interval}))
	r.SleepUntil(time.Second)
	return r
}

func TestMissingSysfsIsAProblemOnlyIfTheBackendIsConfigured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := hostWithCards(t, 0)
		assert.Equal(t, runner.Absent, run(t, root, false).LastReport().Presence)
		report := run(t, root, true).LastReport()
		assert.Equal(t, runner.Down, report.Presence)
		assert.Contains(t, report.Problem.Detail, "needs Linux, and the host's /sys under root_path")
	})
}

func TestOnlyAVanishedCardCanBeForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := hostWithCards(t, 3)
		r := run(t, root, false)
		telemetrytest.Tree(t, root, map[string]string{"sys/bus/pci/devices/" + address(1) + "/vendor": "0x1002"})
		for _, name := range []string{"card0", "card1"} {
			require.NoError(t, os.RemoveAll(filepath.Join(root, drmClass, name)))
		}
		r.SleepUntil(11 * time.Second)
		for number := range 3 {
			r.Forget(address(number))
		}
		r.SleepUntil(12 * time.Second)
		assert.Equal(t, []string{"0s ok", "10s vanished", "11s gone"}, r.Changes(address(0)))
		assert.Equal(t, []string{"0s ok", "10s driver_absent"}, r.Changes(address(1)))
		assert.Equal(t, []string{"0s ok"}, r.Changes(address(2)))
	})
}

// BenchmarkCollection measures the backend and the runner, on plain files.
func BenchmarkCollection(b *testing.B) {
	for _, cards := range []int{0, 8, 80} {
		b.Run(fmt.Sprint(cards, "Cards"), func(b *testing.B) {
			root := telemetrytest.Tree(b, hostWithCards(b, cards), map[string]string{drmClass + "/version": ""})
			backendtest.BenchmarkReads(b, &Description, New(Config{}, backend.Settings{Root: host.Root(root), Interval: time.Second}))
		})
	}
}
