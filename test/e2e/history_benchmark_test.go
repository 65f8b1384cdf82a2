//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/tools/measure"
)

// BenchmarkHistory times queries of a stored history, through the API and the command. ns/op is the median.
// Each block of the history has errors of every GPU, so a query for one GPU cannot skip any.
func BenchmarkHistory(b *testing.B) {
	const gpus, codes = 8, 125
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size, " events"), func(b *testing.B) {
			n := newFleetNode(b, "node-1", nvmltest.H100s(gpus+1)...)
			log := n.kernelLog()
			environment := []string{"METRICS_EXPORTER=debug", "EVENTS_EXPORTER=debug"}
			c := n.start(environment)
			eventually(b, func() bool { return n.cli("check").Run() == nil })
			var lastRound time.Time
			for round := range size / (gpus * codes) {
				lastRound = time.Now()
				// Errors that differ are not merged. The last GPU has few, in all parts of the history.
				var lines []string
				for i := range gpus * codes {
					lines = append(lines, xid(i%gpus, 1000+i/gpus))
					if i%100 == 0 {
						lines = append(lines, xid(gpus, 2000+10*round+i/100))
					}
				}
				log.write(append(lines, xid(0, 10_000+round))...)
				n.awaitHistory(fmt.Sprint("Xid ", 10_000+round))
			}
			c.end(syscall.SIGTERM)
			file, err := os.Stat(n.path("state/receiver_device_health__history"))
			require.NoError(b, err)

			began := time.Now()
			c = n.start(environment)
			started := time.Since(began)
			n.awaitHistory("Xid")
			answered := time.Since(began)
			private, err := measure.PrivateMiB(c.Process.Pid)
			require.NoError(b, err)
			b.Logf("file of %d MiB; the API starts in %v, and has the history in %v; %.1f MiB of private memory", file.Size()>>20, started, answered, private)

			rare := nvmltest.UUID(gpus)
			for name, query := range map[string]client.EventQuery{
				"newest": {}, "last round": {Since: lastRound}, "first page of all": {Since: time.Unix(0, 0)}, "rare device": {Devices: []string{rare}},
			} {
				timeAnswers(b, "client "+name, func() error { _, err := n.api.Events(b.Context(), query); return err })
			}
			for name, flags := range map[string]string{
				"newest": "", "last round": "--since " + lastRound.Format(time.RFC3339Nano), "rare device": "--since 12h --device " + rare,
				"all": "--since 12h", "all as JSON": "--since 12h --json",
			} {
				timeAnswers(b, "command "+name, func() error { return n.cli(strings.Fields("events " + flags)...).Run() })
			}
		})
	}
}
