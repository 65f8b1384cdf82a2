//go:build linux

package integration

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/captures"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const (
	drmCapturedGoldens  = "../../testdata/drm"
	drmSyntheticGoldens = "../../testdata/drm/synthetic"
)

func TestDRMSyntheticCardsGolden(t *testing.T) {
	for name, files := range syntheticDRMCards {
		t.Run(name, func(t *testing.T) {
			classDir := t.TempDir()
			telemetrytest.Tree(t, filepath.Join(classDir, "card0"), files)
			assertDRMGolden(t, classDir, filepath.Join(drmSyntheticGoldens, name+".golden"))
		})
	}
}

func TestDRMCapturesGolden(t *testing.T) {
	dir := captures.Path(t, "sysfs")
	trees, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.NotEmpty(t, trees)
	for _, tree := range trees {
		t.Run(tree.Name(), func(t *testing.T) {
			assertDRMGolden(t, filepath.Join(dir, tree.Name()), filepath.Join(drmCapturedGoldens, tree.Name()+".golden"))
		})
	}
}

// A checkout without the captures must still test every series that they produce, for the same driver.
func TestDRMSyntheticCardsCoverTheCaptures(t *testing.T) {
	synthetic := goldenSeriesByDriver(t, drmSyntheticGoldens)
	for driver, series := range goldenSeriesByDriver(t, drmCapturedGoldens) {
		for _, name := range series {
			assert.True(t, slices.Contains(synthetic[driver], name), "no synthetic %s card has the series %s", driver, name)
		}
	}
}

// assertDRMGolden runs the receiver with classDir as /sys/class/drm, and compares its first collection with a golden file.
// The first collection has no rates, and static files could not produce meaningful rates.
func assertDRMGolden(t *testing.T, classDir, golden string) {
	simulated(t, func(t *testing.T, s *sysfs) {
		require.NoError(t, os.Remove(s.path("class/drm")))
		require.NoError(t, os.Symlink(classDir, s.path("class/drm")))
		r := s.start()
		r.AwaitValue(telemetrytest.Host, drmUp, 1)

		var got strings.Builder
		for _, id := range r.IDs() {
			values := r.History(id)[0].Values
			for _, series := range slices.Sorted(maps.Keys(values)) {
				fmt.Fprintln(&got, id, series, strconv.FormatFloat(values[series], 'f', -1, 64))
			}
		}
		if *update {
			telemetrytest.Tree(t, ".", map[string]string{golden: got.String()})
		}
		want, err := os.ReadFile(golden)
		require.NoError(t, err)
		assert.Equal(t, string(want), got.String(), "to rewrite the golden file, run go test ./test/integration -run Golden -update")
	})
}

// goldenSeriesByDriver lists the series in a directory's golden files, except for device_health.info, which names the driver.
func goldenSeriesByDriver(t *testing.T, dir string) map[string][]string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*.golden"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	byDriver := map[string][]string{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		var driver string
		var series []string
		for line := range strings.Lines(string(content)) {
			name := strings.Fields(line)[1]
			if strings.HasPrefix(name, "device_health.info{") {
				// The attributes start with the backend, the index, the PCI address and the driver.
				driver = strings.Split(name, ",")[3]
			} else {
				series = append(series, name)
			}
		}
		byDriver[driver] = append(byDriver[driver], series...)
	}
	return byDriver
}
