package api

import (
	"errors"
	"net/http"
	"strings"
	"time"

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

// recoverRoute has no write timeout, because its answer waits for commands that have timeouts of their own.
func (s *Service) recoverRoute(w http.ResponseWriter, httpRequest *http.Request) {
	route(controllers, func(r *request, body *client.RecoveryRequest) (client.Recovery, error) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // If this fails, only the answer can be lost.
		outcome, err := s.Devices.Recover(r.Context(), r.target.ID, *body)
		if outcome.Recovered {
			s.resetRecovery(outcome.Device.ID)
		}
		s.Flush()
		return outcome, err
	})(w, httpRequest)
}
