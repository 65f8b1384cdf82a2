package jobs

import (
	"errors"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// ErrNotFound means that no job on this host has the id or the process.
var ErrNotFound = errors.New("there is no such job on this host")

// Find returns the job with an id.
func Find(host.Root, []device.Snapshot, string) (Job, error) { return Job{}, ErrNotFound }

// FindPID returns the job of a process.
func FindPID(host.Root, []device.Snapshot, int32) (Job, error) { return Job{}, ErrNotFound }
