package metal

import (
	"context"
	"fmt"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const pressureKey = "com.apple.system.thermalpressurelevel"

// throttlingByPressure is the throttling severity at each level of thermal pressure: nominal,
// moderate, heavy, trapping and sleeping.
var throttlingByPressure = [...]float64{0, 1, 1, 2, 2}

// readHost returns the readings that apply to all of a Mac's GPUs. On an error, only the thermal pressure is missing.
func readHost(ctx context.Context, notifyutil *program) (device.Readings, error) {
	var readings device.Readings
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil && memory.Total > 0 {
		readings.Add(device.SharedMemoryTotal, float64(memory.Total))
		readings.Add(device.SharedMemoryFree, float64(memory.Available))
	}
	level, err := readPressure(ctx, notifyutil)
	if err != nil {
		return readings, fmt.Errorf("the thermal pressure cannot be read: %w", err)
	}
	readings.Add(device.ThermalPressure, float64(level))
	if level < uint64(len(throttlingByPressure)) {
		readings.Add(device.ThermalThrottling, throttlingByPressure[level])
	}
	return readings, nil
}

func readPressure(ctx context.Context, notifyutil *program) (level uint64, err error) {
	output, err := notifyutil.run(ctx, "-g", pressureKey)
	if err != nil {
		return 0, err
	}
	// notifyutil also prints its errors to stdout. They start with the key and contain a number too.
	if _, err := fmt.Sscanf(string(output), pressureKey+" %d\n", &level); err != nil {
		return 0, fmt.Errorf("%s printed %s", notifyutil.path, excerpt(output))
	}
	return level, nil
}
