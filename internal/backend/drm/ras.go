package drm

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	// allOnes is what a block's 16-bit register gives when it cannot be read, and the driver adds to its count.
	allOnes = 0xffff
	// blockPatience is for how many reads the sums wait for a block that has never answered.
	blockPatience = 6
)

var errorKinds = [...]struct {
	sensor device.Sensor
	key    string
}{{device.UncorrectedErrors, "ue: "}, {device.CorrectedErrors, "ce: "}}

// ras sums amdgpu's error counts over the blocks of a chip. A rise fails the card and
// a fall passes for a reset, so neither may come from a block that is out of reach.
type ras struct {
	blocks []block
	// reads counts those in which any block answered, and summed is true once the sums have been given.
	reads  int
	summed bool
}

type block struct {
	path     string
	answered bool
	counts   [len(errorKinds)]errorCount
}

// errorCount is one of a block's counts, less the part of it that is not believed.
type errorCount struct{ value, ignored uint64 }

// find only adds blocks, so that one that goes keeps its share.
func (r *ras) find(dir string) {
	// The driver has one or the other name for them.
	for _, path := range append(matching(dir, "*_err_count"), matching(dir, "aca_*")...) {
		if !slices.ContainsFunc(r.blocks, func(b block) bool { return b.path == path }) {
			r.blocks = append(r.blocks, block{path: path})
		}
	}
}

func (r *ras) read(files *files, to *device.Readings) {
	var sums [len(errorKinds)]float64
	some, all := false, true
	for i := range r.blocks {
		b := &r.blocks[i]
		if counts, ok := parseCounts(files.Read(b.path)); ok {
			b.take(counts, r.summed, to)
			some = true
		}
		all = all && b.answered
		for kind, count := range b.counts {
			sums[kind] += float64(count.value)
		}
	}
	if !some {
		return
	}
	// A sum without some block could be less than the one that an earlier collector stored.
	if r.reads++; r.summed || all || r.reads > blockPatience {
		r.summed = true
		for kind, sum := range sums {
			to.Add(errorKinds[kind].sensor, sum)
		}
	}
}

// take gives NaN for a bogus count, to be counted among the implausible readings.
func (b *block) take(counts [len(errorKinds)]uint64, summed bool, to *device.Readings) {
	for kind, given := range counts {
		c := &b.counts[kind]
		value := given
		if given >= c.ignored {
			value -= c.ignored
		}
		switch bogus := value > c.value && value-c.value >= allOnes && (b.answered || value%allOnes == 0); {
		case bogus:
			to.Add(errorKinds[kind].sensor, math.NaN())
		case !b.answered && summed:
			// What it had before it joined the sums is not new.
		default:
			c.value = value
		}
		c.ignored = given - c.value
	}
	b.answered = true
}

// parseCounts fails on "Query currently inaccessible", which is the answer during a reset.
func parseCounts(content []byte) (counts [len(errorKinds)]uint64, ok bool) {
	for i, kind := range errorKinds {
		_, rest, _ := bytes.Cut(content, []byte(kind.key))
		digits, _, _ := bytes.Cut(rest, []byte("\n"))
		count, err := strconv.ParseUint(string(digits), 10, 64)
		if err != nil {
			return counts, false
		}
		counts[i] = count
	}
	return counts, true
}
