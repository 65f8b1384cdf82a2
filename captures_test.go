//go:build linux

package devicehealthreceiver

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// capture is one GPU as nvidia-smi -q printed it: each value by its path, such as
// "temperature/gpu_temp" in XML or "Temperature/GPU Current Temp" in text.
type capture map[string]string

// capturesDir holds other people's data, so it is beside the checkout and not in it.
const capturesDir = "../shared/data/nvidia-smi"

func captureFiles(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(capturesDir, "*"))
	require.NoError(t, err)
	if len(files) == 0 && os.Getenv("CI") != "true" {
		t.Skip("there are no captures in " + capturesDir)
	}
	require.NotEmpty(t, files, "there are no captures in "+capturesDir)
	return files
}

func readCaptures(t *testing.T, file string) (driver string, gpus []capture) {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	if filepath.Ext(file) != ".xml" {
		return parseText(string(content))
	}
	var log struct {
		Driver string    `xml:"driver_version"`
		GPUs   []element `xml:"gpu"`
	}
	require.NoError(t, xml.Unmarshal(content, &log))
	for _, gpu := range log.GPUs {
		c := capture{"id": gpu.ID}
		gpu.flatten("", c)
		gpus = append(gpus, c)
	}
	return log.Driver, gpus
}

type element struct {
	XMLName  xml.Name
	ID       string    `xml:"id,attr"`
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func (e *element) flatten(prefix string, to capture) {
	for _, child := range e.Children {
		to[prefix+child.XMLName.Local] = strings.TrimSpace(child.Text)
		child.flatten(prefix+child.XMLName.Local+"/", to)
	}
}

var textLine = regexp.MustCompile(`^( *)(.*?)(?: +: (.*))?$`)

func parseText(text string) (driver string, gpus []capture) {
	var path []string
	for line := range strings.SplitSeq(text, "\n") {
		parts := textLine.FindStringSubmatch(line)
		depth, key, value := len(parts[1])/4, strings.TrimSpace(parts[2]), parts[3]
		switch {
		case key == "Driver Version":
			driver = value
		case depth == 0 && strings.HasPrefix(key, "GPU "):
			gpus = append(gpus, capture{"id": key[len("GPU "):]})
		case depth > 0:
			path = append(path[:min(depth-1, len(path))], key)
			gpus[len(gpus)-1][strings.Join(path, "/")] = value
		}
	}
	return driver, gpus
}

// text returns the value at the first of some paths that has one.
func (c capture) text(paths ...string) string {
	for _, path := range paths {
		if value := c[path]; value != "" && value != "N/A" && !strings.Contains(value, "deprecated") {
			return value
		}
	}
	return ""
}

var captureWords = map[string]float64{"Yes": 1, "Active": 1, "No": 0, "Not Active": 0, "None": 0}

// number is text without its unit.
func (c capture) number(paths ...string) (float64, bool) {
	text := c.text(paths...)
	if value, ok := captureWords[text]; ok {
		return value, true
	}
	digits, _, _ := strings.Cut(text, " ")
	value, err := strconv.ParseFloat(strings.TrimSuffix(digits, "x"), 64)
	return value, err == nil
}
