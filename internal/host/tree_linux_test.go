package host

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestOnlyAWholeJobIsSuspended(t *testing.T) {
	type member struct {
		state         string
		parent, group int
	}
	// The members have the pids 10, 11 and so on.
	for name, c := range map[string]struct {
		members      []member
		frozen, want bool
	}{
		"no process":                      {},
		"nothing is stopped":              {members: []member{{"S", 1, 10}, {"R", 10, 10}}},
		"one of two ranks":                {members: []member{{"S", 1, 10}, {"T", 10, 10}, {"S", 10, 10}}},
		"a rank with a helper":            {members: []member{{"S", 1, 10}, {"T", 10, 10}, {"S", 11, 10}, {"S", 10, 10}}},
		"a launcher, but not its ranks":   {members: []member{{"T", 1, 10}, {"S", 10, 11}, {"S", 10, 12}}},
		"every process":                   {members: []member{{"T", 1, 10}, {"T", 10, 11}, {"T", 10, 12}}, want: true},
		"every rank":                      {members: []member{{"S", 1, 10}, {"T", 10, 11}, {"T", 10, 12}}, want: true},
		"the only worker, under a shell":  {members: []member{{"S", 1, 10}, {"T", 10, 10}}, want: true},
		"the only worker, with a helper":  {members: []member{{"t", 1, 10}, {"S", 10, 10}}, want: true},
		"the cgroup of the job is frozen": {members: []member{{"S", 1, 10}, {"S", 10, 11}}, frozen: true, want: true},
	} {
		files := map[string]string{}
		tree := processTree{}
		for i, m := range c.members {
			pid := 10 + i
			files[fmt.Sprintf("proc/%d/stat", pid)] = fmt.Sprintf("%d (job) %s %d %d 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5%s\n", pid, m.state, m.parent, m.group, strings.Repeat(" 0", 30))
			files[fmt.Sprintf("proc/%d/cgroup", pid)] = "0::/job\n"
			tree.add(Instance{PID: int32(pid), Start: 5})
		}
		if c.frozen {
			files["sys/fs/cgroup/job/cgroup.events"] = "frozen 1\n"
		}
		assert.Equal(t, c.want, tree.suspended(Root(telemetrytest.Tree(t, t.TempDir(), files))), name)
	}
}
