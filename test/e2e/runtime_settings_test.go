//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// processorsOf returns the GOMAXPROCS that a collector has once it is ready, from the scheduler's trace.
func processorsOf(t *testing.T, command *exec.Cmd, variables ...string) string {
	command.Env = append(append(command.Environ(), "GOMAXPROCS=", "GODEBUG=schedtrace=50"), variables...)
	p := run(t, command)
	var found []string
	eventually(t, func() bool {
		found = regexp.MustCompile(`(?s)Everything is ready.*?gomaxprocs=(\d+) `).FindStringSubmatch(p.output())
		return found != nil
	})
	return found[1]
}

func TestOnlyANodesCollectorUsesOneProcessor(t *testing.T) {
	t.Parallel()
	endpoint := serveOTLP(t, telemetrytest.NewRecorder(t))
	node := func() *exec.Cmd {
		return collector(endpoint, receiverWith("{backends: {cpu: }, kernel_log: {enabled: false}}"))
	}
	assert.Equal(t, "1", processorsOf(t, node()))
	assert.Equal(t, "3", processorsOf(t, node(), "GOMAXPROCS=3"))

	if runtime.GOMAXPROCS(0) == 1 {
		t.Skip("Go's default is one processor here")
	}
	gateway := collector(endpoint, fmt.Sprintf("receivers: {otlp: {protocols: {grpc: {endpoint: %q}}}}", freeAddress(t)),
		"service: {pipelines: {metrics: {receivers: [otlp]}, logs: {receivers: [otlp]}}}")
	require.NotEqual(t, "1", processorsOf(t, gateway))
}
