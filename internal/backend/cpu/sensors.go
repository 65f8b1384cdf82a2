package cpu

import (
	"bufio"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/proc"
)

// cpuChips are the hwmon drivers of processors. No other is read, which is why
// gopsutil's sensors are not used: reading a GPU's or a disk's wakes it up.
var cpuChips = []string{"coretemp", "k10temp", "zenpower", "cpu_thermal"}

// clockSamples bounds the cost of the clock on a host with hundreds of processors.
const clockSamples = 8

// sensors holds the files of the clock and the temperatures, which only Linux has.
type sensors struct {
	temperatures []string
	clocks       []string
	// cpuinfo gives the clock where there is no cpufreq, as in most virtual machines.
	cpuinfo string
	limits  device.Readings
}

func findSensors(root proc.Root) sensors {
	s := sensors{cpuinfo: root.Path("proc/cpuinfo")}
	for _, chip := range entries(root.Path("sys/class/hwmon")) {
		if slices.Contains(cpuChips, proc.ReadText(chip, "name")) {
			s.addChip(chip)
		}
	}
	policies := slices.DeleteFunc(entries(root.Path("sys/devices/system/cpu/cpufreq")), func(path string) bool {
		return !strings.HasPrefix(filepath.Base(path), "policy")
	})
	var fastest float64
	for i := range min(len(policies), clockSamples) {
		policy := policies[i*len(policies)/min(len(policies), clockSamples)]
		s.clocks = append(s.clocks, filepath.Join(policy, "scaling_cur_freq"))
		kilohertz, _ := readNumber(filepath.Join(policy, "cpuinfo_max_freq"))
		fastest = max(fastest, kilohertz)
	}
	if fastest > 0 {
		s.limits.Add(device.CPUClockLimit, fastest*1e3)
	}
	return s
}

// addChip takes a package's own sensor. That is the first, except where AMD gives
// the die's beside a control temperature that is offset from it.
func (s *sensors) addChip(chip string) {
	sensor := filepath.Join(chip, "temp1")
	if proc.ReadText(chip, "temp2_label") == "Tdie" {
		sensor = filepath.Join(chip, "temp2")
	}
	s.temperatures = append(s.temperatures, sensor+"_input")
	if len(s.temperatures) > 1 {
		return
	}
	// A processor throttles itself at its critical temperature.
	for suffix, limit := range map[string]device.Sensor{"_max": device.TemperatureOperatingLimit, "_crit": device.TemperatureSlowdownLimit} {
		if millidegrees, ok := readNumber(sensor + suffix); ok {
			s.limits.Add(limit, millidegrees/1e3)
		}
	}
}

// read gives the hottest package and the mean clock.
func (s *sensors) read(to *device.Readings) {
	*to = append(*to, s.limits...)
	if millidegrees := readNumbers(s.temperatures); len(millidegrees) > 0 {
		to.Add(device.Temperature, slices.Max(millidegrees)/1e3)
	}
	if kilohertz := readNumbers(s.clocks); len(kilohertz) > 0 {
		var sum float64
		for _, clock := range kilohertz {
			sum += clock
		}
		to.Add(device.CPUClock, sum/float64(len(kilohertz))*1e3)
	} else if megahertz, ok := firstClock(s.cpuinfo); ok {
		to.Add(device.CPUClock, megahertz*1e6)
	}
}

// firstClock stops at the first processor, since the kernel writes the file as it is read.
func firstClock(cpuinfo string) (megahertz float64, ok bool) {
	file, err := os.Open(cpuinfo)
	if err != nil {
		return 0, false
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 512), bufio.MaxScanTokenSize)
	for lines.Scan() && lines.Text() != "" {
		if key, value, _ := strings.Cut(lines.Text(), ":"); strings.TrimSpace(key) == "cpu MHz" {
			return parseNumber(value)
		}
	}
	return 0, false
}

func entries(dir string) []string {
	found, _ := os.ReadDir(dir)
	paths := make([]string, len(found))
	for i, entry := range found {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return paths
}

func readNumbers(files []string) []float64 {
	var numbers []float64
	for _, file := range files {
		if number, ok := readNumber(file); ok {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func readNumber(file string) (float64, bool) {
	content, _ := os.ReadFile(file)
	return parseNumber(string(content))
}

func parseNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return number, err == nil
}
