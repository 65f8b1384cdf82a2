package drm

import (
	"bytes"
	"math"
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// gauge is a file that holds one reading. Of neighbours with the same sensor, the first that has a value counts.
type gauge struct {
	sensor   device.Sensor
	path     string
	parse    parser
	constant bool
}

const varies, constant = false, true

// parser turns a file's content into a value in base units, if it holds one.
type parser func(content []byte) (value float64, ok bool)

// number gives NaN for what is not one, so that it is counted among the implausible readings.
func number(content []byte) (float64, bool) {
	content = bytes.TrimSpace(content)
	value, err := strconv.ParseFloat(string(content), 64)
	if err != nil {
		value = math.NaN()
	}
	return value, len(content) > 0
}

func per(divisor float64) parser {
	return func(content []byte) (float64, bool) {
		value, ok := number(content)
		return value / divisor, ok
	}
}

func megahertz(content []byte) (float64, bool) {
	value, ok := number(content)
	return value * 1e6, ok
}

// nonzero is for a file in which 0 means that there is none.
func nonzero(parse parser) parser {
	return func(content []byte) (float64, bool) {
		value, ok := parse(content)
		return value, ok && value != 0
	}
}

// currentLevel takes the clock from the line of a list such as "1: 848Mhz *" that has the star.
func currentLevel(content []byte) (float64, bool) {
	for line := range bytes.Lines(content) {
		if bytes.ContainsRune(line, '*') {
			_, clock, _ := bytes.Cut(line, []byte(":"))
			return megahertz(bytes.TrimRight(clock, "MHhz* \n"))
		}
	}
	return 0, false
}

// dial is a gauge that a card has, with its whole path.
type dial struct {
	gauge
	// kept is a constant's value, once it is known.
	kept  float64
	known bool
}

func readDials(dials []dial, files *files, to *device.Readings) {
	live := false
	for i := range dials {
		d := &dials[i]
		if last := len(*to) - 1; last >= 0 && (*to)[last].Sensor == d.sensor {
			continue
		}
		value, ok := d.kept, d.known
		if !ok {
			value, ok = d.parse(files.Read(d.path))
			d.kept, d.known = value, ok && d.constant && d.sensor.Plausible(value)
		}
		if ok {
			to.Add(d.sensor, value)
			live = live || !d.constant
		}
	}
	// Remembered limits are no sign that the card answers.
	if !live {
		*to = (*to)[:0]
	}
}
