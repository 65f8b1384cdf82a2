package devicetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/tester"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/direct"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// faultsOfLoad are the verdicts that fail a test if they begin during it.
var faultsOfLoad = []device.Reason{
	device.ReasonDeviceError, device.ReasonCorrectedErrors, device.ReasonOverheating,
	device.ReasonHardwareSlowdown, device.ReasonPowerBrake, device.ReasonLost, device.ReasonVanished,
}

// readAgain leaves known empty if the collector does not answer. The report of the results then shows that.
func (r *run) readAgain(ctx context.Context, reader *direct.Reader) *hostState {
	reading, cancel := context.WithTimeout(ctx, lastReadTimeout)
	defer cancel()
	state := &hostState{local: reader.Read(reading)}
	if r.Collector != nil {
		asking, cancel := context.WithTimeout(ctx, collectorTimeout)
		defer cancel()
		state.known, _ = r.Collector.Health(asking)
	}
	return state
}

// judge adds what happened to a device during its test.
func (r *run) judge(s *subject, before, after *hostState) {
	s.end(s.newFault(find(&before.known, &s.Identity), find(&after.known, &s.Identity)))
	s.end(s.newFault(find(&before.local, &s.Identity), find(&after.local, &s.Identity)))
	if s.slow == nil {
		return
	}
	isInUse := func(d device.Snapshot) bool { return r.userOf(&d.Identity, after) != "" }
	switch user := r.userOf(&s.Identity, after); {
	case user != "":
		s.end(fmt.Errorf("%s began to use it during the test", user))
	case s.slowSpeed == tester.HostCopy && slices.ContainsFunc(r.Host.Devices, isInUse):
		s.end(errors.New(s.slow.Error() + ", but work on another GPU may share its PCIe switch: test again on an idle node"))
	default:
		s.end(s.slow)
	}
}

func (s *subject) newFault(before, after *device.Snapshot) error {
	// Times from the kernel log and from a driver are not on one clock, so a new error need not have a later time.
	err := after.LastError
	isNew := err.Code != before.LastError.Code || !err.Time.Equal(before.LastError.Time)
	if err.Code != "" && isNew && !err.Replayed {
		text := health.ErrorText(err.Code, err.Meaning) + " occurred during the test"
		switch {
		case err.State != device.StateOK:
			return deviceFault{errors.New(text)}
		case err.Class == "corrected_error":
			// Healthy devices correct a few errors. Many become a verdict.
		case err.Class == "application_stopped" && s.Outcome == Unknown:
			// Killing the probe causes this.
		case err.Executable != "" && !strings.HasPrefix(err.Executable, "devicehealth"):
			return fmt.Errorf("%s, in another program (%s)", text, err.Executable)
		default:
			return deviceFault{errors.New(text)}
		}
	}
	if fault := after.Fault; fault.State > max(before.Fault.State, device.StatePredictedFailure) && !fault.Replayed && slices.Contains(faultsOfLoad, fault.Reason) {
		return deviceFault{fmt.Errorf("it became %s during the test: %s", fault.State, after.Message)}
	}
	return nil
}
