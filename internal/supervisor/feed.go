package supervisor

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// A registered target is kept for afterlife once it has ended, and for
	// abandonment if it has no process to follow and falls silent.
	afterlife   = 10 * time.Minute
	abandonment = 24 * time.Hour
)

// heartbeat takes what a workload says of itself.
func (t *target) heartbeat(beat *client.Heartbeat) {
	t.heardAt.Store(int64(time.Since(t.registry.began)))
	t.begin()
	if beat.Pending != nil {
		t.watched.SetPending(*beat.Pending)
	}
	if beat.QuietFor != nil {
		t.watched.QuietFor(time.Duration(*beat.QuietFor))
	}
	if beat.Progress != nil {
		t.watched.Progress(*beat.Progress)
	} else {
		t.watched.Heartbeat()
	}
	if beat.Error != nil {
		fault := watchdog.Fault{Kind: *beat.Error, Detail: "it said so itself"}
		t.keepIfUnseen(earlyWord{fault: &fault})
		t.watched.Fail(fault)
	}
}

// earlyWord is what a target said while no process of it was known. If the next
// look finds one, that process said it before a poll had come round.
type earlyWord struct {
	fault    *watchdog.Fault
	exitCode *int
}

func (t *target) keepIfUnseen(word earlyWord) {
	// During a restart it may well be a wrapper's last word on the process that was stopped.
	if t.process == nil || t.watched.Stats().State == watchdog.StateRestarting {
		return
	}
	t.mu.Lock()
	unseen := t.lastSeen.PID == 0 || !t.exitSeenAt.IsZero()
	if unseen {
		t.early = word
	}
	t.mu.Unlock()
	if unseen {
		t.watched.Check()
	}
}

// begin takes a heartbeat for the start of a configured target that has no process to show it.
func (t *target) begin() {
	if t.process != nil || t.registration != nil {
		return
	}
	t.mu.Lock()
	was := t.running
	t.running, t.exitCode = true, nil
	t.mu.Unlock()
	if !was {
		t.registry.Store.Record(t.key, func(kept *state.Target) { kept.Running, kept.ExitCode = true, nil })
		t.watched.Started()
	}
}

// end notes that a run is over, with its exit status if the job gave one.
func (t *target) end(exitCode *int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running, t.endSeen = false, true; exitCode != nil {
		t.exitCode = exitCode
	}
	if t.registration != nil && t.endedAt.IsZero() {
		t.endedAt = time.Now()
		t.expireIn(afterlife)
	}
	t.registry.Store.Record(t.key, func(kept *state.Target) {
		// The id may have been registered again meanwhile.
		if kept.Registration == t.registration {
			kept.Running, kept.Ended, kept.ExitCode = false, t.endedAt, t.exitCode
		}
	})
}

// finish takes a job's word that it has ended.
func (t *target) finish(exitCode int) {
	t.end(&exitCode)
	word := earlyWord{exitCode: &exitCode}
	if exitCode != 0 {
		// A look would give a job that is new, or seen to have ended, its grace first.
		_, detail := t.judgeEnd(&exitCode)
		word.fault = &watchdog.Fault{Kind: watchdog.FaultCrash, Detail: detail}
	}
	t.keepIfUnseen(word)
	if word.fault != nil {
		t.watched.Fail(*word.fault)
	}
	t.watched.Check()
}

func (t *target) ended() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.endedAt
}

// scheduleExpiry starts a registered target's clock.
func (t *target) scheduleExpiry() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.endedAt.IsZero() {
		t.expireIn(afterlife - max(time.Since(t.endedAt), 0))
	} else if t.process == nil {
		t.expireIn(t.untilAbandoned())
	}
}

func (t *target) untilAbandoned() time.Duration {
	silence := time.Since(t.registry.began) - time.Duration(t.heardAt.Load())
	return abandonment + max(t.config.StallTimeout, t.config.HeartbeatTimeout, t.config.StartupGrace) - silence
}

func (t *target) expireIn(wait time.Duration) {
	if t.expiry != nil {
		t.expiry.Stop()
	}
	t.expiry = time.AfterFunc(wait, func() {
		if t.ended().IsZero() && t.untilAbandoned() > 0 {
			t.scheduleExpiry()
		} else {
			t.registry.expire(t)
		}
	})
}
