package rdma

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

type counterSpec struct {
	sensor device.Sensor
	file   string
	// maximum is the value at which the counter may stop, or 0.
	maximum float64
	scale   float64
}

// counterSpecs lists the files under a port. For each sensor, the first file that exists is read.
// The files that a management port refuses come first, so that it is asked only once.
var counterSpecs = []counterSpec{
	{device.PortSymbolErrors, "counters/symbol_error", math.MaxUint16, 1},
	{device.PortRecoveries, "counters/link_error_recovery", math.MaxUint8, 1},
	{device.PortIntegrityErrors, "counters/local_link_integrity_errors", 15, 1},
	{device.PortBufferOverruns, "counters/excessive_buffer_overrun_errors", 15, 1},
	{device.PortLinkDowns, "counters/link_downed", math.MaxUint8, 1},
	{device.PortReceiveErrors, "counters/port_rcv_errors", math.MaxUint16, 1},
	{device.PortTransmitDiscards, "counters/port_xmit_discards", math.MaxUint16, 1},
	// Data is counted in words of 4 bytes. These four have 32 bits on a card without extended counters.
	{device.PortTransmit, "counters/port_xmit_data", math.MaxUint32, 4},
	{device.PortReceive, "counters/port_rcv_data", math.MaxUint32, 4},
	{device.PortTransmitPackets, "counters/port_xmit_packets", math.MaxUint32, 1},
	{device.PortReceivePackets, "counters/port_rcv_packets", math.MaxUint32, 1},
	// EFA
	{device.PortTransmit, "hw_counters/tx_bytes", 0, 1},
	{device.PortReceive, "hw_counters/rx_bytes", 0, 1},
	{device.PortTransmitPackets, "hw_counters/tx_pkts", 0, 1},
	{device.PortReceivePackets, "hw_counters/rx_pkts", 0, 1},
	// Soft-RoCE. Its link_downed is left out, because it counts one loss of the link twice.
	{device.PortTransmitPackets, "hw_counters/sent_pkts", 0, 1},
	{device.PortReceivePackets, "hw_counters/rcvd_pkts", 0, 1},
}

// maxBlockedReads lets a port's other counters be read while one blocks. If two block, the firmware has probably hung.
const maxBlockedReads = 2

// counters reads the counters of one port.
type counters struct {
	files []*counter
	// running counts the reads that have not ended.
	running atomic.Int32
}

type counter struct {
	counterSpec
	// mu stays locked while a read of the file blocks.
	mu           sync.Mutex
	source       numberFile
	belowMaximum bool
}

func findCounters(root host.Root, portDir string) *counters {
	c := &counters{}
	add := func(spec counterSpec, dir string) {
		path := filepath.Join(dir, spec.file)
		if !slices.ContainsFunc(c.files, func(other *counter) bool { return other.sensor == spec.sensor }) && exists(path) {
			c.files = append(c.files, &counter{counterSpec: spec, source: numberFile{openFile: openFile{path: path}}})
		}
	}
	// The link of a RoCE port is that of its network interface.
	if name := host.ReadText(portDir, "gid_attrs/ndevs/0"); name != "" {
		add(counterSpec{device.PortLinkDowns, "carrier_down_count", 0, 1}, root.Path("sys/class/net", name))
	}
	for _, spec := range counterSpecs {
		add(spec, portDir)
	}
	return c
}

// startRead returns a channel that receives the readings, unless a file blocks.
func (c *counters) startRead() <-chan device.Readings {
	result := make(chan device.Readings, 1)
	if c.running.Load() >= maxBlockedReads {
		result <- nil
		return result
	}
	c.running.Add(1)
	go func() {
		readings := c.read()
		c.running.Add(-1)
		result <- readings
	}()
	return result
}

func (c *counters) read() device.Readings {
	// The capacity leaves room for the port's other readings.
	readings := make(device.Readings, 0, len(c.files)+4)
	for i, file := range c.files {
		err := file.addTo(&readings)
		if i == 0 && errors.Is(err, errRefused) {
			break
		}
	}
	return readings
}

// addTo leaves out a counter that has stopped at its maximum, except in the read that shows its last increase.
func (c *counter) addTo(readings *device.Readings) error {
	if !c.mu.TryLock() {
		return nil
	}
	defer c.mu.Unlock()
	value, err := c.source.number()
	if err != nil {
		return err
	}
	stopped := c.maximum > 0 && value == c.maximum
	if !stopped || c.belowMaximum {
		readings.Add(c.sensor, value*c.scale)
	}
	c.belowMaximum = !stopped
	return nil
}
