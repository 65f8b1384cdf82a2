package history

import (
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
)

const (
	// In each logPeriod, the log gets at most this many lines of one share, and of one class.
	linesPerShare, linesPerClass = 20, 200
	logPeriod                    = time.Minute
)

// eventLog writes events to the collector's log, as sentences.
type eventLog struct {
	// logger is nil if events are not logged.
	logger *zap.Logger

	mu sync.Mutex
	// timer ends the period. It is nil between periods.
	timer   *time.Timer
	byShare map[share]int
	byClass [classCount]int
	omitted int
}

func (l *eventLog) write(from *source, e *event.Event) {
	if l.logger == nil || !l.allow(from.share) {
		return
	}
	level := zap.WarnLevel
	// An unknown verdict usually comes from a backend's problem, which has its own warning.
	if e.Severity() == plog.SeverityNumberInfo || (e.State != nil && e.State.Fault.State == device.StateUnknown) {
		level = zap.InfoLevel
	}
	var fields []zap.Field
	if from.device.ID != "" {
		fields = append(fields, zap.String("hw.id", from.device.ID))
	}
	if e.KernelLine != "" {
		fields = append(fields, zap.String(kernelLineKey, e.KernelLine))
	}
	// The Collector samples its log by message, so a constant message would let one source's events hide all others.
	l.logger.Log(level, e.Sentence(), fields...)
}

func (l *eventLog) allow(s share) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer == nil {
		l.timer = time.AfterFunc(logPeriod, l.endPeriod)
		l.byShare = map[share]int{}
		l.byClass = [classCount]int{}
	}
	if l.byShare[s] >= linesPerShare || l.byClass[s.class] >= linesPerClass {
		l.omitted++
		return false
	}
	l.byShare[s]++
	l.byClass[s.class]++
	return true
}

func (l *eventLog) endPeriod() {
	l.mu.Lock()
	omitted := l.omitted
	l.omitted = 0
	l.timer = nil
	l.mu.Unlock()
	if omitted > 0 {
		l.logger.Warn("Too many events came in the last minute to log them all; run 'devicehealth events' to see them", zap.Int("not_logged", omitted))
	}
}

func (l *eventLog) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
}
