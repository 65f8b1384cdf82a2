package drm

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	// allOnes is the value of a block's 16-bit register when it cannot be read. The driver adds that value to its count.
	allOnes = 0xffff
	// maxIncompleteReads is the number of reads for which the sums are withheld while some block has never been readable.
	maxIncompleteReads = 6
)

var errorKinds = [...]struct {
	sensor device.Sensor
	key    string
}{{device.UncorrectedErrors, "ue: "}, {device.CorrectedErrors, "ce: "}, deferredKind: {device.DeferredErrors, "de: "}}

// deferredKind is the count that only newer kernels have, and not for every block.
const deferredKind = 2

// rasCounters sums amdgpu's RAS error counts over the hardware blocks of a chip. An increase fails the
// card and a decrease is taken as a reset, so an unreadable block must not cause either.
type rasCounters struct {
	blocks []rasBlock
	// reads counts the reads in which any block was readable. reported is true once the sums have been reported.
	reads    int
	reported bool
	// countsDeferred is true once any block has had that count.
	countsDeferred bool
}

type rasBlock struct {
	path     string
	everRead bool
	counts   [len(errorKinds)]errorCount
}

// errorCount is one of a block's counts, split into the reported value and the part that is ignored.
type errorCount struct{ value, ignored uint64 }

// findBlocks never removes a block, so the counts of a block that disappears stay in the sums.
func (r *rasCounters) findBlocks(dir string) {
	// The driver uses one of these two patterns for the file names.
	for _, path := range append(matchingPaths(dir, "*_err_count"), matchingPaths(dir, "aca_*")...) {
		if !slices.ContainsFunc(r.blocks, func(b rasBlock) bool { return b.path == path }) {
			r.blocks = append(r.blocks, rasBlock{path: path})
		}
	}
}

func (r *rasCounters) read(files *fileReader, to *device.Readings) {
	var sums [len(errorKinds)]float64
	anyReadable := false
	allEverRead := true
	for i := range r.blocks {
		b := &r.blocks[i]
		if counts, kinds := parseCounts(files.Read(b.path)); kinds >= deferredKind {
			r.countsDeferred = r.countsDeferred || kinds > deferredKind
			b.update(counts, r.reported, to)
			anyReadable = true
		}
		allEverRead = allEverRead && b.everRead
		for kind, count := range b.counts {
			sums[kind] += float64(count.value)
		}
	}
	if !anyReadable {
		return
	}
	// A sum that lacks a block could be less than the sum that an earlier run of the collector stored.
	r.reads++
	if r.reported || allEverRead || r.reads > maxIncompleteReads {
		r.reported = true
		for kind, sum := range sums {
			if kind != deferredKind || r.countsDeferred {
				to.Add(errorKinds[kind].sensor, sum)
			}
		}
	}
}

// update stores a block's new counts. It adds NaN for an invalid count, so that it is counted as an implausible reading.
func (b *rasBlock) update(counts [len(errorKinds)]uint64, reported bool, to *device.Readings) {
	for kind, raw := range counts {
		c := &b.counts[kind]
		value := raw
		if raw >= c.ignored {
			value -= c.ignored
		}
		invalid := value > c.value && value-c.value >= allOnes && (b.everRead || value%allOnes == 0)
		switch {
		case invalid:
			to.Add(errorKinds[kind].sensor, math.NaN())
		case !b.everRead && reported:
			// Errors from before the block was first readable are not new errors.
		default:
			c.value = value
		}
		c.ignored = raw - c.value
	}
	b.everRead = true
}

// parseCounts also returns how many kinds it found. That is 0 for "Query currently inaccessible", which the driver returns during a reset.
func parseCounts(content []byte) (counts [len(errorKinds)]uint64, kinds int) {
	for i, kind := range errorKinds {
		_, rest, _ := bytes.Cut(content, []byte(kind.key))
		digits, _, _ := bytes.Cut(rest, []byte("\n"))
		count, err := strconv.ParseUint(string(digits), 10, 64)
		if err != nil {
			return counts, i
		}
		counts[i] = count
	}
	return counts, len(errorKinds)
}
