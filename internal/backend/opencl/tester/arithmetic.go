package tester

import (
	"fmt"
	"math"
	"sync"
	"time"
)

const (
	// The work items repeat after this many, so that the host has little to compute. With a prime, each unit gets every input.
	answers   = 61
	points    = 8
	rotations = 1024
	rotation  = float32(0.7123)
	// A rotation of a point is two multiplications and two additions.
	operationsPerItem = points * rotations * 4
	// minComputeTime is long beside the cost of a launch. It is also short enough that a busy host leaves some launches undisturbed.
	minComputeTime = 2 * time.Millisecond
)

// rightAnswers repeats the kernel compute on the host.
var rightAnswers = sync.OnceValue(func() (right [answers]uint32) {
	// The product is exact in 64 bits. Rounding the sum twice makes no difference for these inputs.
	fma := func(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }
	for item := range right {
		for point := range points {
			x, y := float32(item+point+1), float32(1)
			for range rotations {
				x = fma(rotation, y, x)
				y = fma(-rotation, x, y)
			}
			right[item] ^= math.Float32bits(x) + 3*math.Float32bits(y)
		}
	}
	return right
})

func (s *session) sampleCompute() (float64, error) {
	items := s.computeItems
	elapsed, err := s.run(s.compute, items, s.blocks[0], pattern{})
	if err != nil {
		return 0, err
	}
	if elapsed < minComputeTime {
		s.computeItems = min(2*items, MinBlockSize/wordSize)
	}
	results, err := s.read(s.results, items)
	if err != nil {
		return 0, err
	}
	right := rightAnswers()
	for item, result := range results {
		if got, want := result^s.launches, right[item%answers]; got != want {
			return 0, wrongValue{fmt.Errorf("a computation gave a wrong answer (0x%08x instead of 0x%08x)", got, want)}
		}
	}
	return float64(items) * operationsPerItem / elapsed.Seconds(), nil
}
