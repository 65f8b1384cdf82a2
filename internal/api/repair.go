package api

import (
	"errors"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

func (s *Service) reportTest(r *request, body *client.TestReport) (device.Snapshot, error) {
	result := body.TestResult
	if !result.Passed && strings.TrimSpace(result.Message) == "" {
		return device.Snapshot{}, errors.New(`the result is incomplete: give "passed": true, or a message that says what failed`)
	}
	if min(result.Speeds.Compute, result.Speeds.Memory, result.Speeds.HostCopy) < 0 {
		return device.Snapshot{}, errors.New("a speed is negative: leave out a speed that was not measured")
	}
	// A long message is cut, because refusing it would lose the failure.
	message := printable.Text(strings.Join(strings.Fields(result.Message), " "))
	result.Message = strings.ToValidUTF8(message[:min(len(message), maxReasonSize)], "")

	clearing := body.Clear && result.Passed && result.Level == device.TestFull
	snapshot, err := s.Devices.RecordTest(r.target.ID, result, clearing)
	if err == nil && clearing {
		s.resetRecovery(snapshot.ID)
	}
	s.Flush()
	return snapshot, err
}
