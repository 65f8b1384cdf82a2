package smi

import (
	"strconv"
	"strings"
)

// Values holds what was printed of one thing, by its path: "temperature/gpu_temp"
// in XML, or "Temperature/GPU Current Temp" in text.
type Values map[string]string

// Text returns the value at the first of some paths, which | separates, that has one.
func (v Values) Text(paths string) string {
	for path := range strings.SplitSeq(paths, "|") {
		if value := v[path]; value != "" && value != "N/A" && !strings.Contains(value, "deprecated") {
			return value
		}
	}
	return ""
}

// words has the flags, and the recovery actions with NVML's numbers.
var words = map[string]float64{
	"No": 0, "Yes": 1, "Not Active": 0, "Active": 1,
	"None": 0, "Reset": 1, "Reboot": 2, "Drain P2P": 3, "Drain and Reset": 4,
}

// Number is Text without its unit.
func (v Values) Number(paths string) (float64, bool) {
	text := v.Text(paths)
	if value, ok := words[text]; ok {
		return value, true
	}
	digits, _, _ := strings.Cut(text, " ")
	value, err := strconv.ParseFloat(strings.TrimSuffix(digits, "x"), 64)
	return value, err == nil
}
