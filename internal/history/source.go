package history

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// class is a kind of source. When the history is full, the class that uses the most space loses events.
type class uint8

const (
	classVerdicts class = iota
	// classErrors includes anomalies.
	classErrors
	// classTargets is the configured targets, the probes and the recovery of GPUs.
	classTargets
	// classUsers is the jobs, and the targets that users register.
	classUsers
	classCount
)

// share is what competes for space within a class: a device, one error code of a device, a target or a user.
type share struct {
	class class
	name  string
}

// source is what an event is about.
type source struct {
	share
	// device has only what a selector can match. For a job, its ID lists the job's GPUs, with commas between them.
	device device.Identity
}

func sourceOf(e *event.Event, present []device.Snapshot) source {
	var s source
	switch {
	case e.State != nil:
		return source{share{classVerdicts, e.State.Device.ID}, e.State.Device}
	case e.Error != nil:
		s.share = share{classErrors, e.Error.DeviceID + " " + e.Error.Code}
		s.device.ID = e.Error.DeviceID
	case e.Anomaly != nil:
		s.share = share{classErrors, e.Anomaly.DeviceID}
		s.device.ID = e.Anomaly.DeviceID
	case e.Job != nil:
		s.share = share{classUsers, e.User()}
		s.device.ID = strings.Join(e.Job.GPUs, ",")
	case e.FromUser():
		s.share = share{classUsers, e.User()}
		s.device.ID = e.Watchdog.Fault.Device
	default:
		// All the targets of the template of jobs have one share, because users decide how many there are.
		name, _, _ := strings.Cut(e.Watchdog.Target, "/")
		s.share = share{classTargets, name}
		s.device.ID = e.Watchdog.Fault.Device
		if id, recovers := strings.CutPrefix(e.Watchdog.Target, state.RecoveryPrefix); recovers {
			s.device.ID = id
		}
	}
	s.device.Index = -1
	if i := slices.IndexFunc(present, func(d device.Snapshot) bool { return d.ID == s.device.ID }); i >= 0 {
		s.device = present[i].Identity
	}
	return s
}

// encode returns the stored form of a source.
func (s *source) encode() []byte {
	d := &s.device
	return fmt.Appendf(nil, "%d\n%s\n%s\n%s\n%s\n%s\n%d\n%v\n%v", s.class, s.name, d.ID, d.Parent, d.PCIAddress, d.Name, d.Index, d.Kind, d.Backend)
}

// decodeSource accepts any text. A damaged source only matches the wrong queries.
func decodeSource(encoded string) source {
	var fields [9]string
	copy(fields[:], strings.Split(encoded, "\n"))
	s := source{share{classTargets, fields[1]}, device.Identity{ID: fields[2], Parent: fields[3], PCIAddress: fields[4], Name: fields[5]}}
	if number, err := strconv.ParseUint(fields[0], 10, 8); err == nil && class(number) < classCount {
		s.class = class(number)
	}
	s.device.Index, _ = strconv.Atoi(fields[6])
	s.device.Kind, _ = device.KindString(fields[7])
	s.device.Backend, _ = device.BackendString(fields[8])
	return s
}

// sourceCache decodes each source once.
type sourceCache map[unique.Handle[string]]*source

func (c sourceCache) get(encoded unique.Handle[string]) *source {
	s := c[encoded]
	if s == nil {
		s = new(decodeSource(encoded.Value()))
		c[encoded] = s
	}
	return s
}
