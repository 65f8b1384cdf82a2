package metal

import (
	"context"
	"fmt"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const pressureKey = "com.apple.system.thermalpressurelevel"

// throttling is the severity at each level of pressure: nominal, moderate, heavy, trapping and sleeping.
var throttling = [...]float64{0, 1, 1, 2, 2}

// readHost returns what holds for all of a Mac's GPUs. With an error, it is all but the pressure.
func readHost(ctx context.Context, notifyutil *program) (device.Readings, error) {
	var readings device.Readings
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil && memory.Total > 0 {
		readings.Add(device.SharedMemoryTotal, float64(memory.Total))
		readings.Add(device.SharedMemoryFree, float64(memory.Available))
	}
	level, err := readPressure(ctx, notifyutil)
	if err != nil {
		return readings, fmt.Errorf("the thermal pressure is unknown: %w", err)
	}
	readings.Add(device.ThermalPressure, float64(level))
	if level < uint64(len(throttling)) {
		readings.Add(device.ThermalThrottling, throttling[level])
	}
	return readings, nil
}

func readPressure(ctx context.Context, notifyutil *program) (level uint64, err error) {
	output, err := notifyutil.run(ctx, "-g", pressureKey)
	if err != nil {
		return 0, err
	}
	// It prints its failures here too, after the key and with a number.
	if _, err := fmt.Sscanf(string(output), pressureKey+" %d\n", &level); err != nil {
		return 0, fmt.Errorf("%s printed %s", notifyutil.path, excerpt(output))
	}
	return level, nil
}
