package distribution

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyASmallHeapGetsMoreRoomThanUsual(t *testing.T) {
	for liveBytes, want := range map[uint64]int{0: 200, 1 << 20: 200, 3 << 20: 200, 4 << 20: 150, 5 << 20: 120, 6 << 20: 100, 1 << 30: 100} {
		assert.Equal(t, want, gcPercent(liveBytes), "%d bytes", liveBytes)
	}
}
