package kernellog

import (
	"slices"
	"time"
)

const (
	// repeatInterval is the time after which a fault that is still being logged is reported again. It is
	// shorter than the 10 minutes after which a verdict can end, and too long to count as repeated errors.
	repeatInterval = 5 * time.Minute
	// maxStartDuration is the longest time that a driver takes to start one card.
	maxStartDuration = time.Minute
)

var (
	// lastingCodes are the faults that a driver logs again at each attempt to use the card.
	lastingCodes = []string{amdQueueTimeout, amdQueueHang, amdFirmwareTimeout, amdLost, amdBadPages, startFailed, computeStartFailed}
	// codesOfFaultyStart are the faults that a driver logs while it starts a card, and starts the card in spite of.
	codesOfFaultyStart = []string{amdBadPages, computeStartFailed}
)

// lastingFaults passes on one message for each fault that lasts, instead of one for each line.
type lastingFaults struct {
	handle func(Message)
	// reported holds the uptime of the last message about each fault, until its card recovers.
	reported map[recentKey]time.Duration
}

func newLastingFaults(handle func(Message)) *lastingFaults {
	return &lastingFaults{handle: handle, reported: map[recentKey]time.Duration{}}
}

func (f *lastingFaults) add(m Message) {
	reportedWithin := func(window time.Duration, codes ...string) bool {
		return slices.ContainsFunc(codes, func(code string) bool {
			uptime, ok := f.reported[recentKey{code, m.PCIAddress}]
			return ok && m.uptime >= uptime && m.uptime-uptime < window
		})
	}
	switch {
	case m.Recovered:
		isFaultyStart := m.Code == "" && reportedWithin(maxStartDuration, codesOfFaultyStart...)
		for _, code := range lastingCodes {
			delete(f.reported, recentKey{code, m.PCIAddress})
			delete(f.reported, recentKey{code, ""})
		}
		if isFaultyStart {
			return
		}
	case !slices.Contains(lastingCodes, m.Code):
	case reportedWithin(repeatInterval, m.Code, amdLost):
		return
	default:
		if len(f.reported) >= maxRecentMessages {
			clear(f.reported)
		}
		f.reported[recentKey{m.Code, m.PCIAddress}] = m.uptime
	}
	f.handle(m)
}
