package opencl

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
	cl "github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/opencltest"
)

const someUUID = "11111111-2222-3333-4444-555555555555"

func platform(name string, devices ...cl.Device) reader.Platform {
	p := reader.Platform{Name: name}
	for _, d := range devices {
		values := reader.Device{}
		for property, value := range d {
			values[reader.Property(property)] = value
		}
		p.Devices = append(p.Devices, values)
	}
	return p
}

func TestIDsAndAddresses(t *testing.T) {
	generic := cl.GPU("ARM", "Mali-G610 r0p0")
	oldNVIDIA := cl.NVIDIA("K80", "").Int(0x4008, 0x84).Int(0x4009, 2<<3|1)
	topology := slices.Concat(binary.NativeEndian.AppendUint32(nil, 1), make([]byte, 17), []byte{0xc3, 0, 1})
	for name, test := range map[string]struct {
		platforms []reader.Platform
		want      map[string]string
	}{
		"NVIDIA":                      {onePlatform(cl.NVIDIA("H100", someUUID).At("0001:1a:00.0")), map[string]string{"GPU-" + someUUID: "0001:1a:00.0"}},
		"NVIDIA's older extension":    {onePlatform(oldNVIDIA, oldNVIDIA.Int(0x400A, 9)), map[string]string{"0000:84:02.1": "0000:84:02.1", "0009:84:02.1": "0009:84:02.1"}},
		"AMD's older extension":       {onePlatform(generic.Bytes(0x4037, topology)), map[string]string{"0000:c3:00.1": "0000:c3:00.1"}},
		"another vendor's UUID":       {onePlatform(generic.UUID(someUUID).At("0000:00:02.0")), map[string]string{"0000:00:02.0": "0000:00:02.0"}},
		"a UUID of zeros":             {onePlatform(cl.NVIDIA("T4", "00000000-0000-0000-0000-000000000000")), map[string]string{"opencl-t4": ""}},
		"invalid addresses":           {onePlatform(generic.At("0000:00:00.0"), generic.At("0:ffffffff:0.0")), map[string]string{"opencl-mali-g610-r0p0": "", "opencl-mali-g610-r0p0.2": ""}},
		"values of the wrong size":    {onePlatform(cl.GPU("", "").Bytes(0x410F, []byte{1}).Bytes(0x4037, []byte{1}).Bytes(cl.Type, []byte{2})), map[string]string{"opencl-device": ""}},
		"several CPUs are one device": {twoPlatforms(cl.CPU("pthread"), cl.CPU("Xeon")), map[string]string{"cpu": ""}},
		"one name on two platforms":   {twoPlatforms(generic, generic), map[string]string{"opencl-mali-g610-r0p0": ""}},
		"an address on one platform":  {twoPlatforms(generic, generic.At("0000:03:00.0")), map[string]string{"0000:03:00.0": "0000:03:00.0"}},
		"a UUID on one platform":      {twoPlatforms(generic.At("0000:03:00.0"), cl.NVIDIA("T4", someUUID).At("0000:03:00.0")), map[string]string{"GPU-" + someUUID: "0000:03:00.0"}},
		"one name at two addresses":   {twoPlatforms(generic.At("0000:03:00.0"), generic.At("0000:04:00.0")), map[string]string{"0000:03:00.0": "0000:03:00.0", "0000:04:00.0": "0000:04:00.0"}},
	} {
		got := map[string]string{}
		for _, d := range mergeDevices(test.platforms) {
			got[d.ID] = d.PCIAddress
			assert.Equal(t, -1, d.Index, name)
		}
		assert.Equal(t, test.want, got, name)
	}
}

func onePlatform(devices ...cl.Device) []reader.Platform {
	return []reader.Platform{platform("A", devices...)}
}

func twoPlatforms(a, b cl.Device) []reader.Platform {
	return []reader.Platform{platform("A", a), platform("B", b)}
}

func TestBestPlatformIsChosenInAnyOrder(t *testing.T) {
	good := cl.CPU("good")
	for _, worse := range []cl.Device{cl.CPU("worse").Int(cl.Available, 0), cl.CPU("worse").Int(cl.Compiler, 0), cl.CPU("worse").Int(cl.ComputeUnits, 1)} {
		assert.Equal(t, "good", mergeDevices(twoPlatforms(good, worse))["cpu"].Name)
		assert.Equal(t, "good", mergeDevices(twoPlatforms(worse, good))["cpu"].Name)
	}
	assert.Equal(t, "good", mergeDevices([]reader.Platform{platform("B", cl.CPU("equal")), platform("A", good)})["cpu"].Name)
}

func TestUnprintableCharactersInNamesAreReplaced(t *testing.T) {
	found := mergeDevices(onePlatform(
		cl.CPU("   Xeon\x1b[2J\n\xff  "),
		cl.GPU("AMD", "gfx1103").Text(0x4038, "Radeon 780M").Int(cl.UnifiedMemory, 1),
	))
	assert.Equal(t, "Xeon?[2J \uFFFD", found["cpu"].Name)
	assert.Equal(t, device.Identity{
		ID: "opencl-radeon-780m", Backend: device.BackendOpenCL, Name: "Radeon 780M", Vendor: "AMD", Driver: "1.2.3", Index: -1, Integrated: true,
	}, found["opencl-radeon-780m"].Identity)
}

func TestMacGPUNamesMatchTheMetalNames(t *testing.T) {
	found := mergeDevices(onePlatform(cl.GPU("Intel Inc.", "Intel(R) UHD Graphics 630"), cl.GPU("AMD", "AMD Radeon Pro 5500M Compute Engine")))
	assert.Equal(t, "Intel UHD Graphics 630", found["opencl-intel-uhd-graphics-630"].Name)
	assert.Equal(t, "AMD Radeon Pro 5500M", found["opencl-amd-radeon-pro-5500m"].Name)
}

// The figures are in TFLOPS.
func TestEstimatedFLOPS(t *testing.T) {
	sized := func(d cl.Device, units, megahertz uint32) cl.Device {
		return d.Int(cl.ComputeUnits, units).Int(cl.ClockMHz, megahertz)
	}
	nvidia := func(major, minor uint32) cl.Device { return cl.NVIDIA("", "").Int(0x4000, major).Int(0x4001, minor) }
	for name, test := range map[string]struct {
		cl.Device
		want float64
	}{
		"K40":           {sized(nvidia(3, 5), 15, 745), 4.29},
		"P100":          {sized(nvidia(6, 0), 56, 1480), 10.6},
		"T4":            {sized(nvidia(7, 5), 40, 1590), 8.1},
		"A100":          {sized(nvidia(8, 0), 108, 1410), 19.5},
		"RTX 3090":      {sized(nvidia(8, 6), 82, 1695), 35.6},
		"H100":          {sized(nvidia(9, 0), 132, 1980), 67},
		"RX 580":        {sized(cl.GPU("AMD", ""), 36, 1340), 6.17},
		"RX 6800":       {sized(cl.GPU("AMD", "").Int(0x4040, 4).Int(0x4041, 32), 30, 2105), 16.17},
		"Arc A770":      {sized(cl.GPU("Intel(R) Corporation", ""), 512, 2400), 19.66},
		"M1":            {sized(cl.GPU("Apple", ""), 8, 1278), 2.6},
		"a processor":   {sized(cl.CPU(""), 10, 2500), 0.4},
		"another GPU":   {sized(cl.GPU("ARM", "").Int(cl.FloatWidth, 4), 10, 1000), 0.08},
		"no clock":      {sized(cl.CPU(""), 10, 0), 0},
		"invalid width": {cl.CPU("").Int(cl.FloatWidth, math.MaxUint32), 0},
	} {
		flops, ok := properties(platform("", test.Device).Devices[0]).readings(device.KindGPU).Value(device.OpenCLEstimatedFLOPS)
		assert.Equal(t, test.want > 0, ok, name)
		assert.InDelta(t, test.want, flops/1e12, test.want/100, name)
	}
}
