package kernellog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	defaultPath = "/dev/kmsg"
	// deviceListTimeout is how long the watcher waits for the backends to list their devices.
	// After that, an error of a device that is not listed yet has the PCI address as its id.
	deviceListTimeout = 10 * time.Second
	// shortAbsence is how long the log may go unread before its errors count as replayed. After a longer time, the
	// device may have been reset or replaced.
	shortAbsence = 5 * time.Minute
)

// Config is the kernel_log section of the configuration.
type Config struct {
	// Path is /dev/kmsg, or a FIFO or file of its records.
	Path string `mapstructure:"path"`
}

// Error is a device's error in the kernel log. Its DeviceID is a PCI address, "cpu", or the name of a vendor.
type Error struct {
	health.CountedError
	// Device describes the device, in case no backend reports it. It may be zero.
	Device device.Identity
	// UID is the same each time that this record is read.
	UID string
	// NextSequence is the sequence number after this record's.
	NextSequence uint64
}

// Sink receives what a [Watcher] finds.
type Sink interface {
	// Known is closed once the devices have been listed.
	Known() <-chan struct{}
	// HasGPU decides whether an unreadable log is worth a warning.
	HasGPU() bool
	SetKernelLogReadable(bool)
	RecordKernelError(*Error)
	// RecordReset is called when the kernel has reset or started a device successfully.
	RecordReset(address string, replayed bool)
	// OnlyCard returns the PCI address of a vendor's GPU if the host has exactly one, and otherwise "".
	OnlyCard(vendor string) string
}

// Watcher follows the kernel log, and opens it again if that fails.
type Watcher struct {
	Config Config
	Root   host.Root
	Boot   host.Boot
	Sink   Sink
	// From is the sequence number of the first record that an earlier collector did not handle.
	From uint64
	// ReadAt is a time at which an earlier collector had read the log to its end, or zero.
	ReadAt time.Time
	// OnEnd, if set, is called with the next value of From when the log has been read to its end: at the start,
	// and when reading stops.
	OnEnd func(next uint64)
	// OnOOMKill, if set, is called for each process that the out-of-memory killer kills from now on.
	OnOOMKill func(pid int32)
	// RetryDelay is the time between attempts to open the log.
	RetryDelay time.Duration
	Logger     *zap.Logger

	warned bool
	// continues is true if the log has been read before in this boot.
	continues bool
	// replayed holds the replayed messages until it is known which of their faults have ended.
	replayed []Message
}

// Start opens the log, so that every later record counts as new, and returns the function that follows it.
func (w *Watcher) Start() (run func(context.Context)) {
	w.continues = w.From > 0 || !w.ReadAt.IsZero()
	reader, err := w.open()
	return func(ctx context.Context) {
		select {
		case <-w.Sink.Known():
		case <-time.After(deviceListTimeout):
		case <-ctx.Done():
		}
		for {
			if err == nil {
				reader.onEnd = w.reachedEnd
				reader.onlyCard = w.Sink.OnlyCard
				err = reader.Run(ctx, w.handle)
				w.recordReplayed()
				if lost := reader.Lost(); lost > 0 {
					w.Logger.Info("The kernel overwrote some of its log before it was read", zap.Uint64("records", lost))
				}
			}
			if ctx.Err() != nil {
				return
			}
			w.failed(err)
			select {
			case <-time.After(w.RetryDelay):
			case <-ctx.Done():
				return
			}
			reader, err = w.open()
		}
	}
}

func (w *Watcher) open() (*Reader, error) {
	path := cmp.Or(w.Config.Path, defaultPath)
	if _, err := os.Stat(w.Root.Path(defaultPath)); err == nil && w.Config.Path == "" {
		path = w.Root.Path(defaultPath)
	}
	reader, err := Open(path, w.Boot.Time)
	if !errors.Is(err, errors.ErrUnsupported) || w.Config.Path != "" {
		w.Sink.SetKernelLogReadable(err == nil)
	}
	return reader, err
}

// failed logs once. That is a warning only if the path was configured, or the host has a GPU.
func (w *Watcher) failed(err error) {
	if !errors.Is(err, errors.ErrUnsupported) {
		w.Sink.SetKernelLogReadable(false)
	}
	if w.warned {
		return
	}
	w.warned = true
	level := zap.InfoLevel
	if w.Config.Path != "" || w.Sink.HasGPU() {
		level = zap.WarnLevel
	}
	w.Logger.Log(level, "The kernel log cannot be read, so errors from before the start, machine checks, NVSwitch errors and out-of-memory kills are not reported",
		zap.String("problem", err.Error()+": give the collector CAP_SYSLOG and, in a container, the device /dev/kmsg; or set kernel_log: {enabled: false}"))
}

func (w *Watcher) reachedEnd(next uint64) {
	w.recordReplayed()
	w.From = cmp.Or(next, w.From)
	w.ReadAt = time.Now()
	w.continues = true
	if w.OnEnd != nil {
		w.OnEnd(w.From)
	}
}

// treatAsNewIfRecent clears Replayed for a message that was logged during a reload or a short restart.
func (w *Watcher) treatAsNewIfRecent(message *Message) {
	switch {
	case w.continues && isRecent(message.Time):
		// A collector that was killed has not stored when it stopped, so the record's own time decides.
		message.Replayed = false
	case isRecent(w.ReadAt):
		// The record cannot be as old as its time says: the kernel's clock stops while the host is suspended.
		message.Replayed = false
		message.Time = time.Now()
	}
}

func isRecent(at time.Time) bool {
	age := time.Since(at)
	return age >= 0 && age <= shortAbsence
}

func (w *Watcher) handle(message Message) {
	if message.Replayed {
		if message.Sequence < w.From {
			return
		}
		w.treatAsNewIfRecent(&message)
	}
	if !message.Replayed || len(w.replayed) >= maxRecentMessages {
		w.recordReplayed()
	}
	if message.Replayed {
		w.replayed = append(w.replayed, message)
	} else {
		w.record(&message, false)
	}
}

// recordReplayed marks the faults that a later reset or start has ended, so that they set no verdict even for a moment.
func (w *Watcher) recordReplayed() {
	lastRecovery := map[string]int{}
	for i := range w.replayed {
		if m := &w.replayed[i]; m.Recovered && m.Origin != OriginPCIe && m.PCIAddress != "" {
			lastRecovery[m.PCIAddress] = i
		}
	}
	for i := range w.replayed {
		w.record(&w.replayed[i], i < lastRecovery[w.replayed[i].PCIAddress])
	}
	w.replayed = nil
}

func (w *Watcher) record(message *Message, ended bool) {
	w.From = message.Sequence + 1
	if message.Origin == OriginOOM && !message.Replayed && w.OnOOMKill != nil {
		w.OnOOMKill(int32(message.PID))
	}
	if message.Code == "" && message.Recovered {
		w.Sink.RecordReset(message.PCIAddress, message.Replayed)
		return
	}
	// If the card of a record with no address could not be found, only the vendor is known.
	name := cmp.Or(message.PCIAddress, message.Origin.String())
	if message.Origin == OriginHost || message.Origin == OriginOOM {
		name = "cpu"
	}
	record := &Error{
		CountedError: health.CountedError{
			Error: device.Error{
				DeviceID: name, Time: message.Time, Code: message.Code, Source: device.SourceKernelLog, PID: message.PID, Replayed: message.Replayed,
				GPUInstance: message.GPUInstance, KernelLine: message.Line,
			},
			Count: message.Count, Fatal: message.Fatal, Injected: message.Injected, Ended: ended, RecoveryAction: message.RecoveryAction,
		},
		Device:       message.identity(),
		UID:          uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%s/%d/%s/%s", w.Boot.ID, message.Sequence, name, message.Code)).String(),
		NextSequence: w.From,
	}
	message.nameVictim(&record.Error)
	w.Sink.RecordKernelError(record)
	if message.Recovered {
		w.Sink.RecordReset(name, message.Replayed)
	}
}
