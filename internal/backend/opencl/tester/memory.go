package tester

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	vectorSize, vectorsPerItem = 16, 64
	bytesPerItem               = vectorSize * vectorsPerItem
	allBits                    = math.MaxUint32
)

// pattern gives each address a value: a hash of the address and seed, with only the bits in keep, and with the bits in invert flipped.
type pattern struct{ seed, keep, invert uint32 }

var (
	// addressPatterns set every bit to both values, and find two addresses that lead to the same cell.
	addressPatterns  = []pattern{{keep: allBits}, {keep: allBits, invert: allBits}}
	constantPatterns = []pattern{{invert: 0}, {invert: allBits}, {invert: 0x55555555}, {invert: 0xAAAAAAAA}}
)

// verifyMemory fills every block before it checks any, so that the values come from memory and not from a cache.
func (s *session) verifyMemory(plan *Plan) error {
	if err := s.allocateBlocks(plan.Blocks); err != nil {
		return err
	}
	patterns := addressPatterns
	if plan.AllPatterns {
		patterns = slices.Concat(addressPatterns, constantPatterns)
	}
	seeds := make([]uint32, len(s.blocks))
	for block := range seeds {
		seeds[block] = rand.Uint32()
	}
	for i, p := range patterns {
		for _, pass := range [...]func(int, pattern) (time.Duration, error){s.fillBlock, s.checkBlock} {
			for block, seed := range seeds {
				s.reportStep(fmt.Sprintf("testing %d MiB of memory with pattern %d of %d", uint64(len(seeds))*s.blockSize>>20, i+1, len(patterns)))
				p.seed = seed
				if _, err := pass(block, p); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *session) itemsPerBlock() int { return int(s.blockSize / bytesPerItem) }

func (s *session) fillBlock(block int, p pattern) (time.Duration, error) {
	return s.run(s.fill, s.itemsPerBlock(), s.blocks[block], p)
}

func (s *session) checkBlock(block int, p pattern) (time.Duration, error) {
	elapsed, err := s.run(s.check, s.itemsPerBlock(), s.blocks[block], p)
	if err != nil {
		return 0, err
	}
	results, err := s.read(s.results, s.itemsPerBlock())
	if err != nil {
		return 0, err
	}
	for item, result := range results {
		if result != s.launches {
			offset := uint64(block)*s.blockSize + uint64(item*bytesPerItem)
			return 0, wrongValue{fmt.Errorf("memory returned wrong bits (0x%08x), %d MiB into the tested part", result^s.launches, offset>>20)}
		}
	}
	return elapsed, nil
}
