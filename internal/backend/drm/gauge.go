package drm

import (
	"bytes"
	"math"
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// gauge is a file that holds one reading. If consecutive gauges have the same sensor, the first with a value is used.
type gauge struct {
	sensor   device.Sensor
	path     string
	parse    parser
	constant bool
}

const varies, constant = false, true

// parser converts a file's content to a value in base units. ok is false if the file holds no value.
type parser func(content []byte) (value float64, ok bool)

// parseNumber returns NaN for text that is not a number, so that it is counted as an implausible reading.
func parseNumber(content []byte) (float64, bool) {
	content = bytes.TrimSpace(content)
	value, err := strconv.ParseFloat(string(content), 64)
	if err != nil {
		value = math.NaN()
	}
	return value, len(content) > 0
}

func dividedBy(divisor float64) parser {
	return func(content []byte) (float64, bool) {
		value, ok := parseNumber(content)
		return value / divisor, ok
	}
}

func parseMegahertz(content []byte) (float64, bool) {
	value, ok := parseNumber(content)
	return value * 1e6, ok
}

// nonzero is for a file in which 0 means "no value".
func nonzero(parse parser) parser {
	return func(content []byte) (float64, bool) {
		value, ok := parse(content)
		return value, ok && value != 0
	}
}

// parseCurrentClock reads a list of clock levels, and returns the level marked with a star, such as "1: 848Mhz *".
func parseCurrentClock(content []byte) (float64, bool) {
	for line := range bytes.Lines(content) {
		if bytes.ContainsRune(line, '*') {
			_, clock, _ := bytes.Cut(line, []byte(":"))
			return parseMegahertz(bytes.TrimRight(clock, "MHhz* \n"))
		}
	}
	return 0, false
}

// boundGauge is a gauge whose file exists on a card. Its path is the full path.
type boundGauge struct {
	gauge
	// cached is the value of a constant gauge. It is valid if isCached is true.
	cached   float64
	isCached bool
}

func readGauges(gauges []boundGauge, files *fileReader, to *device.Readings) {
	anyVariable := false
	for i := range gauges {
		g := &gauges[i]
		if last := len(*to) - 1; last >= 0 && (*to)[last].Sensor == g.sensor {
			continue
		}
		value, ok := g.cached, g.isCached
		if !ok {
			value, ok = g.parse(files.Read(g.path))
			g.cached = value
			g.isCached = ok && g.constant && g.sensor.Plausible(value)
		}
		if ok {
			to.Add(g.sensor, value)
			anyVariable = anyVariable || !g.constant
		}
	}
	// Cached limits alone do not show that the card responds.
	if !anyVariable {
		*to = (*to)[:0]
	}
}
