package nodecondition

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/check"
)

const conditionType = "DevicesHealthy"

// condition is the API's NodeCondition. Importing that type would link every type of the core API.
type condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason"`
	Message            string                 `json:"message"`
	LastHeartbeatTime  metav1.Time            `json:"lastHeartbeatTime"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
}

var (
	starting = condition{Status: metav1.ConditionUnknown, Reason: "CollectorStarting", Message: "The collector has not read every device yet"}
	stopped  = condition{Status: metav1.ConditionUnknown, Reason: "CollectorStopped", Message: "The collector has stopped"}
)

// after returns c as the successor of another condition, without its heartbeat time.
func (c condition) after(previous condition) condition {
	// A drainer may resume a node whose condition is no longer False, and restarting the collector repairs nothing.
	if previous.Status == metav1.ConditionFalse && (c == starting || c == stopped) {
		return previous
	}
	c.Type = conditionType
	c.LastTransitionTime = previous.LastTransitionTime
	if c.Status != previous.Status {
		c.LastTransitionTime = metav1.Now()
	}
	return c
}

// judge converts verdicts to a condition.
type judge struct {
	// worked lists the backends that have been up since the collector started.
	worked []device.Backend
}

func (j *judge) condition(host *client.Devices) condition {
	isStarting, libraryMayBeOld := false, false
	for _, b := range host.Backends {
		worked := slices.Contains(j.worked, b.Name)
		if b.Up && !worked {
			j.worked = append(j.worked, b.Name)
		}
		isStarting = isStarting || b.Starting
		libraryMayBeOld = libraryMayBeOld || (worked && b.Problem == device.ReasonDriverMismatch)
	}

	finding := check.Node(host)
	cause := finding.Fault.Reason
	c := condition{Status: metav1.ConditionUnknown, Reason: reasonName(cause), Message: finding.Diagnosis}
	switch {
	case finding.Outcome == check.Fit:
		c.Status = metav1.ConditionTrue
		c.Reason = "DevicesFit"
	case cause == device.ReasonDriverAbsent:
		// Clusters install the driver after a node has joined. Until then the node offers no GPU, and must not be replaced.
	case cause == device.ReasonDriverMismatch && libraryMayBeOld:
		// A container keeps the library that it started with. Only a new container shows what a job would get.
	case finding.Outcome == check.Unfit:
		c.Status = metav1.ConditionFalse
	case isStarting:
		return starting
	}
	return c
}

// reasonName returns a reason in Kubernetes' style, such as PortDown.
func reasonName(reason device.Reason) string {
	if reason == device.ReasonNone {
		return "NoVerdict"
	}
	var name strings.Builder
	for word := range strings.SplitSeq(reason.String(), "_") {
		name.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return name.String()
}
