package cpu

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// cpuChips are the hwmon drivers of processors. No other driver is read, because reading the sensor of
// a GPU or a disk wakes it up. That is also why gopsutil's sensors are not used.
var cpuChips = []string{"coretemp", "k10temp", "zenpower", "cpu_thermal"}

// maxClockFiles limits the cost of reading the clock on a host with hundreds of processors.
const maxClockFiles = 8

// sensors holds the files of the clock and the temperatures, which only Linux has.
type sensors struct {
	temperatures []string
	clocks       []string
	// cpuinfo provides the clock if there is no cpufreq, as in most virtual machines.
	cpuinfo string
	limits  device.Readings
	page    host.Page
}

func findSensors(root host.Root) sensors {
	s := sensors{cpuinfo: root.Path("proc/cpuinfo")}
	for _, chip := range listDir(root.Path("sys/class/hwmon")) {
		if slices.Contains(cpuChips, host.ReadText(chip, "name")) {
			s.addChip(chip)
		}
	}
	policies := slices.DeleteFunc(listDir(root.Path("sys/devices/system/cpu/cpufreq")), func(path string) bool {
		return !strings.HasPrefix(filepath.Base(path), "policy")
	})
	var fastest float64
	for i := range min(len(policies), maxClockFiles) {
		policy := policies[i*len(policies)/min(len(policies), maxClockFiles)]
		s.clocks = append(s.clocks, filepath.Join(policy, "scaling_cur_freq"))
		kilohertz, _ := s.readNumber(filepath.Join(policy, "cpuinfo_max_freq"))
		fastest = max(fastest, kilohertz)
	}
	if fastest > 0 {
		s.limits.Add(device.CPUClockLimit, fastest*1e3)
	}
	return s
}

// addChip adds the temperature sensor of a processor package. That is normally temp1. On some AMD processors,
// temp1 is a control temperature with an offset, and temp2 (Tdie) is the real temperature.
func (s *sensors) addChip(chip string) {
	sensor := filepath.Join(chip, "temp1")
	if host.ReadText(chip, "temp2_label") == "Tdie" {
		sensor = filepath.Join(chip, "temp2")
	}
	s.temperatures = append(s.temperatures, sensor+"_input")
	if len(s.temperatures) > 1 {
		return
	}
	// A processor throttles itself at its critical temperature.
	for suffix, limit := range map[string]device.Sensor{"_max": device.TemperatureOperatingLimit, "_crit": device.TemperatureSlowdownLimit} {
		if millidegrees, ok := s.readNumber(sensor + suffix); ok {
			s.limits.Add(limit, millidegrees/1e3)
		}
	}
}

// read adds the limits, the temperature of the hottest package, and the mean clock.
func (s *sensors) read(to *device.Readings) {
	*to = append(*to, s.limits...)
	if millidegrees := s.readNumbers(s.temperatures); len(millidegrees) > 0 {
		to.Add(device.Temperature, slices.Max(millidegrees)/1e3)
	}
	if kilohertz := s.readNumbers(s.clocks); len(kilohertz) > 0 {
		var sum float64
		for _, clock := range kilohertz {
			sum += clock
		}
		to.Add(device.CPUClock, sum/float64(len(kilohertz))*1e3)
	} else if megahertz, ok := s.firstClock(); ok {
		to.Add(device.CPUClock, megahertz*1e6)
	}
}

// firstClock returns the first processor's clock.
// It reads only the start of cpuinfo, because the kernel generates the file as it is read.
func (s *sensors) firstClock() (megahertz float64, ok bool) {
	_, rest, _ := strings.Cut(string(s.page.Read(s.cpuinfo)), "\ncpu MHz")
	line, _, _ := strings.Cut(rest, "\n")
	return parseNumber(strings.TrimLeft(line, " \t:"))
}

func listDir(dir string) []string {
	found, _ := os.ReadDir(dir)
	paths := make([]string, len(found))
	for i, entry := range found {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return paths
}

func (s *sensors) readNumbers(files []string) []float64 {
	var numbers []float64
	for _, file := range files {
		if number, ok := s.readNumber(file); ok {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func (s *sensors) readNumber(file string) (float64, bool) {
	return parseNumber(string(s.page.Read(file)))
}

func parseNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return number, err == nil
}
