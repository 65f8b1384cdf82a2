package api

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// Below minMemoryLimit, and with a heap above maxLimitedHeap, the garbage collector works as usual.
	// A heap that large is not this receiver's.
	minMemoryLimit = 48 << 20
	maxLimitedHeap = 100 << 20
	// headroom is the room for garbage, as a share of the live heap. Go's default is 1.
	headroom = 0.25
)

// memoryLimit keeps the Go runtime's soft memory limit a little above what is in use. By default the heap grows
// to twice its live size, which would double the cost of every target and connection that users can cause.
// The limit follows the heap, so it never makes the garbage collector run continuously.
type memoryLimit struct {
	mu      sync.Mutex
	stopped bool
	// current is the limit that was last set here.
	current int64
}

// LimitMemory keeps the heap close to its live size until stop is called.
// It does nothing if the operator, or another component, has tuned the garbage collector.
func LimitMemory() (stop func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	l := &memoryLimit{current: math.MaxInt64}
	l.adjust()
	return l.stop
}

// adjust runs again after each garbage collection.
func (l *memoryLimit) adjust() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.stopped && l.set(readMemoryUse().limit()) {
		runtime.AddCleanup(new(*byte), (*memoryLimit).adjust, l)
	}
}

func (l *memoryLimit) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
	l.set(math.MaxInt64)
}

// set reports false, and changes nothing, if something else has set a limit.
func (l *memoryLimit) set(limit int64) bool {
	if debug.SetMemoryLimit(-1) != l.current {
		return false
	}
	debug.SetMemoryLimit(limit)
	l.current = limit
	return true
}

// memoryUse is in bytes. other is what the runtime needs besides objects, such as stacks and its own tables.
type memoryUse struct{ liveHeap, other int64 }

func readMemoryUse() memoryUse {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return memoryUse{liveHeap: value(0), other: value(1) - value(2) - value(3) - value(4)}
}

func (u memoryUse) limit() int64 {
	if u.liveHeap > maxLimitedHeap {
		return math.MaxInt64
	}
	return max(minMemoryLimit, u.other+int64(float64(u.liveHeap)*(1+headroom)))
}
