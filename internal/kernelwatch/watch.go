// Package kernelwatch follows the kernel log, and takes each error to its device
// and each kill for want of memory to its workload.
package kernelwatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
)

const (
	defaultPath = "/dev/kmsg"
	// devicePatience is how long the log waits for the backends to name their devices.
	// After that, an error of one that is not known yet has its PCI address for an id.
	devicePatience = 10 * time.Second
)

// Config is the kernel_log section of the configuration.
type Config struct {
	// Path is /dev/kmsg, or a FIFO or file of its records.
	Path string `mapstructure:"path"`
}

// Watcher follows one log.
type Watcher struct {
	Config  Config
	Root    host.Root
	Boot    host.Boot
	Monitor *monitor.Monitor
	// From is the sequence number of the first record that an earlier collector did not handle.
	From uint64
	// Killed is told of each process that the kernel kills for want of memory from now on.
	Killed func(pid int32)
	// Retry is the pause before another attempt to open the log.
	Retry  time.Duration
	Logger *zap.Logger

	warned bool
}

// Start opens the log, so that all that comes from now on is live, and returns the function that follows it.
func (w *Watcher) Start() (run func(context.Context)) {
	reader, err := w.open()
	return func(ctx context.Context) {
		select {
		case <-w.Monitor.Known():
		case <-time.After(devicePatience):
		case <-ctx.Done():
		}
		for {
			if err == nil {
				err = reader.Run(ctx, w.handle)
				if lost := reader.Lost(); lost > 0 {
					w.Logger.Info("The kernel overwrote some of its log before it was read", zap.Uint64("records", lost))
				}
			}
			if ctx.Err() != nil {
				return
			}
			w.lose(err)
			select {
			case <-time.After(w.Retry):
			case <-ctx.Done():
				return
			}
			reader, err = w.open()
		}
	}
}

func (w *Watcher) open() (*kernellog.Reader, error) {
	path := cmp.Or(w.Config.Path, defaultPath)
	if _, err := os.Stat(w.Root.Path(defaultPath)); err == nil && w.Config.Path == "" {
		path = w.Root.Path(defaultPath)
	}
	reader, err := kernellog.Open(path, w.Boot.Time)
	if err == nil {
		w.Monitor.SetKernelLog(backend.Up)
	} else if !errors.Is(err, errors.ErrUnsupported) || w.Config.Path != "" {
		w.Monitor.SetKernelLog(backend.Down)
	}
	return reader, err
}

// lose says once what is lost. That is a warning only where it was asked for, or there is a GPU.
func (w *Watcher) lose(err error) {
	if !errors.Is(err, errors.ErrUnsupported) {
		w.Monitor.SetKernelLog(backend.Down)
	}
	if w.warned {
		return
	}
	w.warned = true
	level := zap.InfoLevel
	if w.Config.Path != "" || slices.ContainsFunc(w.Monitor.Latest().Snapshots, func(s device.Snapshot) bool { return s.Kind == device.KindGPU }) {
		level = zap.WarnLevel
	}
	w.Logger.Log(level, "Without the kernel log, errors from before the start, machine checks, NVSwitch errors and out-of-memory kills go unseen",
		zap.String("problem", err.Error()+": give the collector CAP_SYSLOG and, in a container, the device /dev/kmsg; or set kernel_log: {enabled: false}"))
}

func (w *Watcher) handle(message kernellog.Message) {
	if message.Replayed && message.Sequence < w.From {
		return
	}
	w.From = message.Sequence + 1
	if message.Origin == kernellog.OriginOOM && !message.Replayed {
		w.Killed(int32(message.PID))
	}
	// Old AMD records name no device, and the driver is then the most that can be said.
	name := cmp.Or(message.PCIAddress, message.Origin.String())
	if message.Origin == kernellog.OriginHost || message.Origin == kernellog.OriginOOM {
		name = "cpu"
	}
	w.Monitor.RecordKernelError(&monitor.KernelError{
		Occurrence: health.Occurrence{
			Error: device.Error{
				DeviceID: name, Time: message.Time, Code: message.Code, Source: device.SourceKernelLog, PID: message.PID, Replayed: message.Replayed,
				GPUInstance: message.GPUInstance,
			},
			Count: message.Count, Fatal: message.Fatal, Injected: message.Injected,
		},
		UID:  uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%s/%d/%s/%s", w.Boot.ID, message.Sequence, name, message.Code)).String(),
		Next: w.From,
	})
	if message.Recovered && !message.Replayed {
		w.Monitor.NoteReset(name)
	}
}
