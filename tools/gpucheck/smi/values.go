package smi

import (
	"strconv"
	"strings"
)

// Values holds the output for one GPU, MIG instance or process, keyed by path: "temperature/gpu_temp" in XML, or "Temperature/GPU
// Current Temp" in text.
type Values map[string]string

// Text returns the value of the first path that has one. The paths are separated by |.
func (v Values) Text(paths string) string {
	for path := range strings.SplitSeq(paths, "|") {
		if value := v[path]; value != "" && value != "N/A" && !strings.Contains(value, "deprecated") {
			return value
		}
	}
	return ""
}

// namedValues maps flags to 0 and 1, and recovery actions to their numbers in NVML.
var namedValues = map[string]float64{
	"No": 0, "Yes": 1, "Not Active": 0, "Active": 1,
	"None": 0, "Reset": 1, "Reboot": 2, "Drain P2P": 3, "Drain and Reset": 4,
}

// Number returns the result of [Values.Text] as a number, without its unit.
func (v Values) Number(paths string) (float64, bool) {
	text := v.Text(paths)
	if value, ok := namedValues[text]; ok {
		return value, true
	}
	digits, _, _ := strings.Cut(text, " ")
	value, err := strconv.ParseFloat(strings.TrimSuffix(digits, "x"), 64)
	return value, err == nil
}
