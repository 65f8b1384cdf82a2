//go:build linux

package integration

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// card is a display controller on the PCI bus, by default an H100.
type card struct {
	address, vendor, model, driver string
	// hidden is true if its device file is not in this container.
	hidden bool
}

// rootPathWithCards returns a root_path setting for a host with only these cards, so that the machine's real cards are ignored.
func rootPathWithCards(t *testing.T, cards ...card) string {
	t.Helper()
	root := t.TempDir()
	for minor, c := range cards {
		dir := "sys/bus/pci/devices/" + c.address
		files := map[string]string{dir + "/vendor": cmp.Or(c.vendor, "0x10de"), dir + "/device": cmp.Or(c.model, "0x2330"), dir + "/class": "0x030200"}
		if c.driver == "nvidia" {
			files["proc/driver/nvidia/gpus/"+c.address+"/information"] = fmt.Sprintf("Device Minor: \t %d\nGPU Excluded:\t No\n", minor)
		}
		if !c.hidden {
			files[fmt.Sprint("dev/nvidia", minor)] = ""
		}
		telemetrytest.Tree(t, root, files)
		if c.driver != "" {
			require.NoError(t, os.Symlink("../../drivers/"+c.driver, filepath.Join(root, dir, "driver")))
		}
	}
	require.NoError(t, os.MkdirAll(root+"/proc", 0o700))
	for _, name := range []string{"stat", "meminfo", "cpuinfo", "loadavg", "uptime", "self", "sys"} {
		require.NoError(t, os.Symlink("/proc/"+name, root+"/proc/"+name))
	}
	return "root_path: " + root
}

func TestCardOnTheBusThatTheDriverDoesNotList(t *testing.T) {
	const fourth = "0000:1d:00.0"
	for name, c := range map[string]struct {
		card
		fault bool
	}{
		"did not attach":     {card{driver: "nvidia"}, true},
		"has no driver":      {card{}, true},
		"is hidden":          {card{driver: "nvidia", hidden: true}, false},
		"is passed through":  {card{driver: "vfio-pci"}, false},
		"is too old a model": {card{model: "0x128b"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			nvmltest.New(t, nvmltest.H100s(3))
			c.address = fourth
			cards := []card{c.card}
			for bus := 0x1a; bus <= 0x1c; bus++ {
				cards = append(cards, card{address: fmt.Sprintf("0000:%x:00.0", bus), driver: "nvidia"})
			}
			r := start(t, cudaOnly, rootPathWithCards(t, cards...))
			assert.Equal(t, "ok", r.Next(gpu0, 6).State())
			if !c.fault {
				assert.Empty(t, r.stateChanges())
				assert.NotContains(t, r.IDs(), fourth)
				return
			}
			r.AwaitState(fourth, "failed")
			r.AwaitEvents("device.state", 1)
			assert.Equal(t, []string{fourth + " failed vanished"}, r.stateChanges())
		})
	}
}

func TestSuspendedCardIsNotWoken(t *testing.T) {
	const power = "sys/bus/pci/devices/0000:1a:00.0/power/"
	calls := nvmltest.New(t, nvmltest.H100s(1)).Trace()
	host := rootPathWithCards(t, card{address: "0000:1a:00.0", driver: "nvidia"})
	setPowerStatus := func(status string) {
		telemetrytest.Tree(t, strings.TrimPrefix(host, "root_path: "), map[string]string{power + "control": "auto", power + "runtime_status": status})
	}
	reads := func() int { return strings.Count(strings.Join(calls(), " "), "GetTemperature") }

	setPowerStatus("suspended")
	r := start(t, cudaOnly, host)
	r.Next(telemetrytest.Host, 5)
	assert.Empty(t, calls())
	setPowerStatus("active")
	r.AwaitState(gpu0, "ok")

	setPowerStatus("suspended")
	assert.Equal(t, "none,suspended", r.AwaitState(gpu0, "unknown").Verdict())
	before := reads()
	assertValues(t, r.Next(gpu0, 5), map[string]float64{"device_health.consecutive_failures": 0})
	assert.Equal(t, before, reads())
	setPowerStatus("active")
	r.AwaitState(gpu0, "ok")
	assert.Greater(t, reads(), before)
	assert.Empty(t, r.warnings())
}
