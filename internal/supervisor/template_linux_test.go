package supervisor

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/jobs"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/jobtest"
)

// templateFixture has a template whose restart command appends the job's id to a file.
type templateFixture struct {
	*fixture
	host   *jobtest.Host
	config Config
}

func withTemplate(t *testing.T, test func(*testing.T, *templateFixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &templateFixture{fixture: newFixture(t), host: jobtest.New(t, 4), config: DefaultConfig()}
		f.root = f.host.Root
		f.config.Jobs.Match = regexp.MustCompile(`step \d+`)
		f.config.Jobs.StallTimeout = 3 * time.Minute
		f.config.Jobs.PollInterval = time.Minute
		f.config.Jobs.Restart = configoptional.Some(RestartConfig{
			Command: []string{"sh", "-c", `echo "$1" >> "$0"`, f.dir + "/requeued"}, Timeout: time.Hour, MaxAttempts: 2,
		})
		f.reload()
		test(t, f)
	})
}

func (f *templateFixture) reload() {
	f.startWith(&f.config)
	f.Jobs = jobs.NewTracker(jobs.Settings{
		Root: f.root, Snapshots: f.host.Snapshots, MaxGap: time.Hour, StallAfter: time.Hour, Record: func(*event.Event) {}, Problems: problem.NewList(zap.NewNop()),
	})
}

// collect runs a collection each minute, and calls each before every one of them.
func (f *templateFixture) collect(minutes int, each ...func(int)) {
	for i := range minutes {
		for _, change := range each {
			change(i + 1)
		}
		f.host.Collect()
		f.SetJobs(f.Jobs.Jobs())
		f.advance(time.Minute)
	}
}

func (f *templateFixture) run(gpu int, load device.Readings, pid, job int, line string) {
	f.host.Run(gpu, load, jobtest.Process{PID: pid, Cgroup: jobtest.Slurm(job)})
	f.host.Print(pid, line)
}

func (f *templateFixture) requeued() []string {
	return strings.Fields(host.ReadText(f.dir, "requeued"))
}

func (f *templateFixture) targets() (states []string) {
	for target := range f.Watchdog.Each() {
		states = append(states, target.ID+" "+target.State.String())
	}
	return states
}

func TestTheTemplateRequeuesOnlyTheHungJobAndOnlyOnce(t *testing.T) {
	withTemplate(t, func(t *testing.T, f *templateFixture) {
		f.run(0, jobtest.Working, 10, 1, "step 1")
		f.run(1, jobtest.Spinning, 20, 2, "step 1")
		f.run(2, jobtest.Idle, 30, 3, "step 1")
		f.run(3, jobtest.Spinning, 40, 4, "a line that does not match")
		printing := func(int) {
			f.host.Print(10, "step 2")
			f.host.Print(20, "still waiting")
		}
		f.collect(10, printing)
		assert.Equal(t, []string{"job/1 active", "job/2 faulted", "job/3 idle"}, f.targets())
		assert.Equal(t, "fault restart postponed", f.events())
		f.reload()
		f.collect(10, printing)
		assert.Equal(t, []string{"2"}, f.requeued())
	})
}

func TestARequeuedJobKeepsItsAttempts(t *testing.T) {
	withTemplate(t, func(t *testing.T, f *templateFixture) {
		for pid := 10; pid < 13; pid++ {
			f.run(0, jobtest.Spinning, pid, 42, "step 1")
			f.collect(11, func(int) { f.host.Print(pid, "step 2") })
			f.collect(5)
			f.host.Exit(pid)
			f.collect(2)
			assert.Empty(t, f.targets())
			f.reload()
		}
		assert.Equal(t, []string{"42", "42"}, f.requeued())
		assert.Equal(t, "fault restart finished fault restart finished fault permanent_failure", f.events())
	})
}

func TestAJobThatCheckpointsAndEndsHasNoFault(t *testing.T) {
	withTemplate(t, func(t *testing.T, f *templateFixture) {
		f.run(0, jobtest.Spinning, 10, 42, "step 1")
		f.collect(8, func(i int) { f.host.Put(jobtest.Process{PID: 10, Cgroup: jobtest.Slurm(42), Written: i << 26}) })
		f.host.Exit(10)
		f.advance(10 * time.Minute)
		f.collect(2)
		assert.Equal(t, "finished", f.events())
		assert.Empty(t, f.Store.Targets())
	})
}

func TestStallWhileIdleAppliesOnlyToTheSelectedKinds(t *testing.T) {
	withTemplate(t, func(t *testing.T, f *templateFixture) {
		f.config.Jobs.StallWhileIdle = true
		f.config.Jobs.Kinds = []client.JobKind{client.JobSlurm}
		f.run(0, jobtest.Idle, 10, 42, "step 1")
		f.host.Run(1, jobtest.Idle, jobtest.Process{PID: 20})
		f.host.Print(20, "step 1")
		f.collect(5)
		assert.Equal(t, []string{"42"}, f.requeued())
	})
}

func TestTheTemplateNeedsATimeoutAndCannotStop(t *testing.T) {
	config := defaultJobs()
	require.NoError(t, config.Validate())
	config.Restart = configoptional.Some(RestartConfig{Stop: true})
	require.ErrorContains(t, config.Validate(), "needs stall_timeout")
	assert.ErrorContains(t, config.Validate(), "restart::stop cannot be used")
}
