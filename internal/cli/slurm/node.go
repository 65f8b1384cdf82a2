package slurm

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

const (
	// reasonPrefix marks a drain as this program's own.
	reasonPrefix    = "devicehealth: "
	maxReasonLength = 300
)

var (
	stateField  = regexp.MustCompile(`\sState=(\S+)`)
	gresField   = regexp.MustCompile(`\sGres=(\S+)`)
	reasonField = regexp.MustCompile(`(?m)\sReason=(.*?)(?: \[[^][]+@[^][]+\])? *$`)
	// gpuGres matches "gpu:4" and "gpu:h100:4(S:0-1)".
	gpuGres = regexp.MustCompile(`(?:^|,)gpu:(?:[^:,(]+:)*(\d+)\b`)
)

// node is what Slurm's controller knows about this host.
type node struct {
	// states holds the base state and its flags, such as IDLE and DRAIN.
	states []string
	reason string
	gpus   int
}

// parseNode reads the output of scontrol show node.
func parseNode(text string) (node, error) {
	state := stateField.FindStringSubmatch(text)
	if state == nil {
		return node{}, fmt.Errorf("scontrol show node printed no State: %.100q", text)
	}
	n := node{states: strings.Split(state[1], "+")}
	if reason := reasonField.FindStringSubmatch(text); reason != nil {
		n.reason = reason[1]
	}
	if gres := gresField.FindStringSubmatch(text); gres != nil {
		for _, match := range gpuGres.FindAllStringSubmatch(gres[1], -1) {
			count, _ := strconv.Atoi(match[1])
			n.gpus += count
		}
	}
	return n, nil
}

// hasState matches prefixes, so that REBOOT covers REBOOT_REQUESTED and REBOOT_ISSUED.
func (n node) hasState(prefixes ...string) bool {
	return slices.ContainsFunc(n.states, func(state string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(state, prefix) })
	})
}

func (n node) hasOwnDrain() bool { return n.drainedFor("") }

// drainedFor reports whether this program has drained the node, with a diagnosis that has the prefix.
func (n node) drainedFor(prefix string) bool {
	return n.hasState("DRAIN") && strings.HasPrefix(n.reason, reasonPrefix+prefix)
}

// hasOthersReason reports whether an administrator, Slurm or another tool has taken the node out of service.
func (n node) hasOthersReason() bool {
	return n.hasState("DOWN", "FAIL") || !n.hasOwnDrain() && (n.reason != "" || n.hasState("DRAIN"))
}

// isManagedByOthers also covers the states that need no reason. Resuming a node would cancel a request for a reboot.
func (n node) isManagedByOthers() bool {
	return n.hasOthersReason() || n.hasState("REBOOT", "MAINT", "POWER", "INVALID", "FUTURE")
}

func (n node) String() string {
	if n.reason == "" {
		return strings.Join(n.states, "+")
	}
	return fmt.Sprintf("%s (%s)", strings.Join(n.states, "+"), n.reason)
}

// reasonOf returns a reason that scontrol stores unchanged. It would remove a double quote at the end.
func reasonOf(diagnosis string) string {
	text := strings.ReplaceAll(printable.Text(diagnosis), `"`, "'")
	return strings.TrimSpace(fmt.Sprintf("%.*s", maxReasonLength, reasonPrefix+text))
}
