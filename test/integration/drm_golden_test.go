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

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestDRMCapturesGolden(t *testing.T) {
	const captures = "../../../shared/data/sysfs"
	trees, err := os.ReadDir(captures)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("there are no captures in " + captures)
	}
	require.NotEmpty(t, trees)
	for _, tree := range trees {
		t.Run(tree.Name(), func(t *testing.T) {
			simulated(t, func(t *testing.T, s *sysfs) {
				capture, err := filepath.Abs(filepath.Join(captures, tree.Name()))
				require.NoError(t, err)
				require.NoError(t, os.Remove(s.path("class/drm")))
				require.NoError(t, os.Symlink(capture, s.path("class/drm")))
				// The first collection has no rates, which files that stand still could not give.
				r := s.start()
				r.AwaitValue(telemetrytest.Host, drmUp, 1)

				var got strings.Builder
				for _, id := range r.IDs() {
					values := r.History(id)[0].Values
					for _, series := range slices.Sorted(maps.Keys(values)) {
						fmt.Fprintln(&got, id, series, strconv.FormatFloat(values[series], 'f', -1, 64))
					}
				}
				golden := filepath.Join("../../testdata/drm", tree.Name()+".golden")
				if *update {
					telemetrytest.Tree(t, ".", map[string]string{golden: got.String()})
				}
				want, err := os.ReadFile(golden)
				require.NoError(t, err)
				assert.Equal(t, string(want), got.String(), "go test -run Golden . -update rewrites it")
			})
		})
	}
}
