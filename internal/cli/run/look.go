package run

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// looker is the watchdog's status callback. Its part is to tell when silence is not the command's fault.
type looker struct {
	config *Config
	family *family
	output *output
	notes  *notes
	target atomic.Pointer[watchdog.Target]
	// files is nil if progress is the output.
	files *progress.Files

	lookedAt, readAt time.Time
	warned           bool
}

func newLooker(config *Config, family *family, output *output, notes *notes) *looker {
	l := &looker{config: config, family: family, output: output, notes: notes, lookedAt: time.Now(), readAt: time.Now()}
	if config.ProgressFile != "" {
		l.files = progress.NewFiles(config.ProgressFile, config.ProgressMatch)
	}
	return l
}

func (l *looker) look(ctx context.Context) (status watchdog.Status, _ error) {
	// A look that is late means that we were stopped or frozen, and with us the command.
	if target := l.target.Load(); target != nil && time.Since(l.lookedAt) > 2*l.config.poll() {
		target.QuietFor(l.config.StallTimeout)
	}
	l.lookedAt = time.Now()

	if l.family.stopped(ctx) {
		status.Liveness = watchdog.Stopped
	}
	unseen := l.output.cut.Load()
	if l.files != nil {
		progress, err := l.files.Read(ctx)
		l.noteUnreadable(err)
		status.Progress, status.HasProgress, unseen = progress.Total, true, err != nil
	}
	if unseen || l.output.writing.Load() > 0 {
		status.Work = watchdog.WorkUnknown
	}
	return status, nil
}

func (l *looker) noteUnreadable(err error) {
	if err == nil {
		l.readAt, l.warned = time.Now(), false
	} else if !l.warned && time.Since(l.readAt) >= max(l.config.StallTimeout, l.config.StartupGrace) {
		l.warned = true
		l.notes.add("No stall can be found while the progress file cannot be read: %v.", err)
	}
}
