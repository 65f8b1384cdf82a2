package supervisor

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"time"

	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// JobsConfig configures the jobs that are found on the GPUs. With a StallTimeout, it is the template of their targets.
type JobsConfig struct {
	Enabled bool `mapstructure:"enabled"`
	// Kinds is empty for every kind of job.
	Kinds []client.JobKind `mapstructure:"kinds"`
	// Match selects the lines of a job's output that show progress. If it is nil, every line but a warning does.
	Match        *regexp.Regexp `mapstructure:"match"`
	StallTimeout time.Duration  `mapstructure:"stall_timeout"`
	// StallWhileIdle lets the stall timeout run whatever the job's GPUs show.
	StallWhileIdle bool          `mapstructure:"stall_while_idle"`
	StartupGrace   time.Duration `mapstructure:"startup_grace"`
	PollInterval   time.Duration `mapstructure:"poll_interval"`
	// Restart's command gets the job's id as its last argument.
	Restart configoptional.Optional[RestartConfig] `mapstructure:"restart"`
}

func defaultJobs() JobsConfig { return JobsConfig{Enabled: true, Restart: defaultRestart()} }

func (c *JobsConfig) makesTargets() bool { return c.Enabled && c.StallTimeout > 0 }

func (c *JobsConfig) selects(kind client.JobKind) bool {
	return len(c.Kinds) == 0 || slices.Contains(c.Kinds, kind)
}

// Validate implements the Collector's configuration check.
func (c *JobsConfig) Validate() error {
	problems := []error{
		validate.OptionalDuration("stall_timeout", c.StallTimeout),
		validate.OptionalDuration("startup_grace", c.StartupGrace),
		validate.OptionalDuration("poll_interval", c.PollInterval),
	}
	hasTemplate := c.Match != nil || c.Restart.HasValue() || len(c.Kinds) > 0 || c.StallWhileIdle || c.StartupGrace > 0 || c.PollInterval > 0
	if hasTemplate && c.StallTimeout == 0 {
		problems = append(problems, errors.New("the template needs stall_timeout: give a duration longer than the jobs' longest normal pause"))
	}
	if c.Restart.HasValue() && c.Restart.Get().Stop {
		problems = append(problems, errors.New("restart::stop cannot be used for jobs: give a command that asks the scheduler, such as [devicehealth, slurm, requeue]"))
	}
	return errors.Join(problems...)
}

func (c *JobsConfig) policy() watchdog.Policy {
	target := defaultTarget()
	target.Progress = configoptional.Some(ProgressConfig{})
	target.StallTimeout = c.StallTimeout
	target.StartupGrace = c.StartupGrace
	target.PollInterval = c.PollInterval
	target.Restart = c.Restart
	policy := target.policy()
	if restart := c.Restart.Get(); restart != nil {
		// A requeued job often repeats the same hours of work, and then hangs at the same place.
		policy.ForgetAfter = cmp.Or(restart.ForgetAfter, maxWindow)
	}
	return policy
}
