package drm

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestPCIeReadingsDescribeTheLinkToTheSlot(t *testing.T) {
	const rootPort, upstream = "0000:00:01.0/", "0000:00:01.0/0000:01:00.0/"
	const gpu = upstream + "0000:02:01.0/0000:03:00.0/"
	for name, test := range map[string]struct {
		driver, gpu string
		files       map[string]string
		want        readings
	}{
		"behind Arc's switch": {"xe", gpu, map[string]string{
			upstream + "vendor": "0x8086", upstream + "0000:02:02.0/vendor": "0x8086", gpu + linkWidth: "1",
		}, readings{device.PCIeWidth: 8, device.PCIeGeneration: 4}},
		"behind Navi's switch": {"amdgpu", gpu, map[string]string{
			upstream + "vendor": "0x1002", gpu + linkWidth: "16",
		}, readings{device.PCIeWidth: 8, device.PCIeGeneration: 4}},
		"behind a chipset": {"amdgpu", gpu, map[string]string{
			upstream + "vendor": "0x1022", upstream + "0000:02:02.0/vendor": "0x1022", upstream + "0000:02:03.0/vendor": "0x1022", gpu + linkWidth: "4",
		}, readings{device.PCIeWidth: 4}},
		"behind a server's switch": {"amdgpu", gpu, map[string]string{upstream + "vendor": "0x1000", gpu + linkWidth: "16"}, readings{device.PCIeWidth: 16}},
		"Arc in a virtual machine": {"xe", rootPort + "0000:05:00.0/", map[string]string{rootPort + "0000:05:00.0/" + linkWidth: "1"}, readings{}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := telemetrytest.Tree(t, t.TempDir(), test.files)
			telemetrytest.Tree(t, dir, map[string]string{
				rootPort + "vendor": "0x8086", upstream + linkWidth: "8", upstream + "current_link_speed": "16.0 GT/s PCIe",
			})
			c := newTestCard(t, test.driver, nil)
			require.NoError(t, os.Symlink(filepath.Join(dir, test.gpu), filepath.Join(c.dir, "device")))
			assert.Equal(t, test.want, c.writeAndRead(nil))
		})
	}
}
