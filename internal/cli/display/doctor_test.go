package display

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestDoctorShowsPortsAndSwitches(t *testing.T) {
	text, allReadable := Doctor(&client.Devices{
		Backends: []client.Backend{{Name: device.BackendRDMA, Detail: "not in use: mlx5_2:1"}, {Name: device.BackendNVSwitch}},
		Devices: []device.Snapshot{
			{Identity: device.Identity{ID: "0000:05:00.0", Kind: device.KindSwitch}, Availability: device.AvailabilityOnline},
			{
				Identity: device.Identity{Name: "rxe0:1", Kind: device.KindPort}, Availability: device.AvailabilityOnline,
				Readings: device.Readings{{Sensor: device.PortLinkUp}, {Sensor: device.PortReceivePackets}},
			},
		},
	}, false)
	assert.True(t, allReadable)
	assert.Regexp(t, `rdma +absent +not in use: mlx5_2:1\n`, text)
	assert.Regexp(t, `nvswitch +absent +no device of this kind on this host\n`, text)
	assert.Regexp(t, `NVSwitch 0000:05:00.0 +presence +driver errors\n`, text)
	assert.Regexp(t, `port rxe0:1 +state, traffic +rate, link downs, recoveries, symbol errors, integrity errors, overruns\n`, text)
}
