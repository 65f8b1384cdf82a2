package history

import (
	"slices"
	"unique"
)

// blockList is in the order of the records' numbers. Its methods return a new list, so that a query can use the old one.
type blockList []*block

// reader returns the records of a block, which are valid until the decoder is used again.
type reader func(*block, *decoder) ([]record, error)

func readMemory(b *block, d *decoder) ([]record, error) { return d.decode(b.compressed) }

// records returns all the records of a list that is in memory.
func (l blockList) records() []record {
	var all []record
	for _, b := range l {
		records, _ := readMemory(b, &decoder{}) // Only a stored block can be damaged.
		all = append(all, records...)
	}
	return all
}

func (l blockList) size() (size int) {
	for _, b := range l {
		size += b.size
	}
	return size
}

func (l blockList) lastNumber() int64 {
	if len(l) == 0 {
		return 0
	}
	return l[len(l)-1].lastNumber
}

func (l blockList) lastHasRoom() bool { return len(l) > 0 && l[len(l)-1].length < blockLength }

// add appends records. It reads and replaces only the last block.
func (l blockList) add(records []record, read reader) (blockList, error) {
	if len(records) > 0 && l.lastHasRoom() {
		earlier, err := read(l[len(l)-1], &decoder{})
		if err != nil {
			return nil, err
		}
		records = append(earlier, records...)
		l = l[:len(l)-1]
	}
	return slices.Concat(l, pack(records)), nil
}

// trim removes the oldest records of the largest shares, if the list is over its capacity.
func (l blockList) trim(capacity int, read reader) (blockList, error) {
	size := l.size()
	if size <= capacity {
		return l, nil
	}
	sources := sourceCache{}
	// Removing a fiftieth more makes this work rare.
	excess := l.excessByShare(size-capacity+capacity/50, sources)
	hasExcess := func(u sourceUsage) bool { return excess[sources.get(u.source).share] > 0 }
	var trimmed blockList
	var d decoder
	for _, b := range l {
		// Neighbours that both have room are joined, which limits the number of blocks.
		if !slices.ContainsFunc(b.sources, hasExcess) && (b.length >= blockLength || !trimmed.lastHasRoom()) {
			trimmed = append(trimmed, b)
			continue
		}
		records, err := read(b, &d)
		if err != nil {
			return nil, err
		}
		kept := slices.DeleteFunc(records, func(r record) bool {
			s := sources.get(unique.Make(string(r.source))).share
			removes := excess[s] > 0
			excess[s] -= r.size()
			return removes
		})
		if trimmed, err = trimmed.add(kept, read); err != nil {
			return nil, err
		}
	}
	return trimmed, nil
}

// excessByShare divides a size that must be removed. Each unit is taken from the largest share of the largest class.
func (l blockList) excessByShare(total int, sources sourceCache) map[share]int {
	sizes := map[share]int{}
	for _, b := range l {
		for _, u := range b.sources {
			sizes[sources.get(u.source).share] += int(u.size)
		}
	}
	var classSizes [classCount]int
	var shares [classCount][]share
	var shareSizes [classCount][]int
	for s, size := range sizes {
		classSizes[s.class] += size
		shares[s.class] = append(shares[s.class], s)
		shareSizes[s.class] = append(shareSizes[s.class], size)
	}
	excess := map[share]int{}
	for range total {
		c := decrementLargest(classSizes[:])
		excess[shares[c][decrementLargest(shareSizes[c])]]++
	}
	return excess
}

func decrementLargest(sizes []int) (index int) {
	index = slices.Index(sizes, slices.Max(sizes))
	sizes[index]--
	return index
}
