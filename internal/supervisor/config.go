package supervisor

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

const defaultStartupGrace = 10 * time.Minute

// Config is the watchdog section of the configuration.
type Config struct {
	Targets []TargetConfig `mapstructure:"targets"`
	Jobs    JobsConfig     `mapstructure:"jobs"`
	// PySpy is the program that reads Python stacks for the evidence of a stall. If it is empty, there are no stacks.
	PySpy string `mapstructure:"py_spy"`
	// MaxTargets limits the number of targets registered through the API.
	MaxTargets int `mapstructure:"max_targets"`
	// MaxTargetsPerUser limits the registered targets of each user who is not an administrator. If 0, it is a tenth of MaxTargets.
	MaxTargetsPerUser int `mapstructure:"max_targets_per_user"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{MaxTargets: 10_000, Jobs: defaultJobs()} }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error {
	problems := []error{
		validate.Range("max_targets", c.MaxTargets, 0, 1_000_000),
		validate.Range("max_targets_per_user", c.MaxTargetsPerUser, 0, max(c.MaxTargets, 0)),
	}
	if c.PySpy != "" {
		problems = append(problems, command.CheckGate())
	}
	seen := map[string]bool{}
	for i := range c.Targets {
		id := c.Targets[i].ID
		if seen[id] {
			problems = append(problems, fmt.Errorf("two targets have the id %q: give each target a unique id", id))
		}
		seen[id] = true
	}
	return errors.Join(problems...)
}

// Kind determines whether a target is allowed to end.
type Kind uint8

//go:generate enumer -text -transform=snake -type=Kind -trimprefix=Kind -output=generated_enums.go

// A service must always run, and a job may finish.
const (
	KindService Kind = iota
	KindJob
)

// TargetConfig configures one target.
type TargetConfig struct {
	ID   string `mapstructure:"id"`
	Kind Kind   `mapstructure:"kind"`

	Process  configoptional.Optional[host.Selector]       `mapstructure:"process"`
	HTTP     configoptional.Optional[progress.PageConfig] `mapstructure:"http"`
	API      APIConfig                                    `mapstructure:"api"`
	Progress configoptional.Optional[ProgressConfig]      `mapstructure:"progress"`
	// Devices are the GPUs that the workload uses.
	Devices []inventory.Selector `mapstructure:"devices"`

	// A timeout of 0 is disabled. A poll interval of 0 is derived from the timeouts.
	StallTimeout     time.Duration `mapstructure:"stall_timeout"`
	HeartbeatTimeout time.Duration `mapstructure:"heartbeat_timeout"`
	StartupGrace     time.Duration `mapstructure:"startup_grace"`
	PollInterval     time.Duration `mapstructure:"poll_interval"`

	Restart configoptional.Optional[RestartConfig] `mapstructure:"restart"`
	Breaker BreakerConfig                          `mapstructure:"breaker"`
}

// APIConfig names the user who, besides root and the collector's user, may send a target's heartbeats through the API.
type APIConfig struct {
	User host.User `mapstructure:"user"`
}

// ProgressConfig selects the source of a target's progress.
type ProgressConfig struct {
	// File is a path or a glob. If Match is set, only new lines that match it are progress.
	File       string                                             `mapstructure:"file"`
	Match      *regexp.Regexp                                     `mapstructure:"match"`
	Prometheus configoptional.Optional[progress.PrometheusConfig] `mapstructure:"prometheus"`
	API        configoptional.Optional[APIConfig]                 `mapstructure:"api"`
}

// RestartConfig configures how a faulted target is restarted.
type RestartConfig struct {
	// Stop ends the process tree. StopTimeout is the time between SIGTERM and SIGKILL.
	Stop        bool          `mapstructure:"stop"`
	StopTimeout time.Duration `mapstructure:"stop_timeout"`
	// Command runs after any stop. Timeout limits the command, and separately the wait for the GPUs to be released.
	Command command.Line  `mapstructure:"command"`
	Timeout time.Duration `mapstructure:"timeout"`

	MaxAttempts int           `mapstructure:"max_attempts"`
	Delay       time.Duration `mapstructure:"delay"`
	// ForgetAfter is derived from the timeouts if it is 0.
	ForgetAfter time.Duration `mapstructure:"forget_after"`
}

// BreakerConfig configures the circuit breaker, which blocks restarts. A window of 0 is derived from the timeouts.
type BreakerConfig struct {
	Failures int           `mapstructure:"failures"`
	Window   time.Duration `mapstructure:"window"`
	OpenFor  time.Duration `mapstructure:"open_for"`
}

func defaultRestart() configoptional.Optional[RestartConfig] {
	return configoptional.Default(RestartConfig{StopTimeout: 30 * time.Second, Timeout: time.Minute, MaxAttempts: 3, Delay: 2 * time.Second})
}

func defaultTarget() TargetConfig {
	return TargetConfig{
		Process:      configoptional.Default(host.Selector{}),
		HTTP:         configoptional.Default(progress.PageConfig{}),
		Progress:     configoptional.Default(ProgressConfig{API: configoptional.Default(APIConfig{})}),
		Restart:      defaultRestart(),
		StartupGrace: defaultStartupGrace,
		Breaker:      BreakerConfig{Failures: 5, OpenFor: 30 * time.Second},
	}
}

// Unmarshal applies the defaults to each target in the list.
func (c *TargetConfig) Unmarshal(conf *confmap.Conf) error {
	*c = defaultTarget()
	return conf.Unmarshal(c)
}

// NeedsAPI reports whether the target's progress or heartbeats can only come through the API.
func (c *TargetConfig) NeedsAPI() bool {
	return c.progressByAPI() || (c.HeartbeatTimeout > 0 && !c.HTTP.HasValue())
}

func (c *TargetConfig) progressByAPI() bool {
	return c.Progress.HasValue() && c.Progress.Get().API.HasValue()
}

func (c *TargetConfig) stops() bool { return c.Restart.HasValue() && c.Restart.Get().Stop }

// Validate implements the Collector's configuration check.
func (c *TargetConfig) Validate() error {
	problems := []error{
		CheckID(c.ID),
		validate.OptionalDuration("stall_timeout", c.StallTimeout),
		validate.OptionalDuration("heartbeat_timeout", c.HeartbeatTimeout),
		validate.OptionalDuration("startup_grace", c.StartupGrace),
		validate.OptionalDuration("poll_interval", c.PollInterval),
	}
	for i, selector := range c.Devices {
		if err := selector.ValidateGPU(); err != nil {
			problems = append(problems, fmt.Errorf("devices::%d: %w", i, err))
		}
	}
	process := c.Process.Get()
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{strings.HasPrefix(c.ID, "probe/") || strings.HasPrefix(c.ID, state.RecoveryPrefix), "ids that begin with probe/ or device/ are reserved for the receiver's own targets: choose another id"},
		{process == nil && !c.HTTP.HasValue() && !c.Progress.HasValue() && c.HeartbeatTimeout == 0, "there is nothing to watch: give process, http, progress or heartbeat_timeout"},
		{c.Progress.HasValue() && c.StallTimeout == 0, "progress needs stall_timeout: give a duration longer than the workload's longest normal pause"},
		{!c.Progress.HasValue() && c.StallTimeout > 0, "stall_timeout needs progress: give a file, prometheus or api"},
		{c.HTTP.HasValue() && c.HeartbeatTimeout == 0, "http needs heartbeat_timeout: give how long the URL may fail to answer"},
		{c.HTTP.HasValue() && c.HeartbeatTimeout > 0 && c.PollInterval >= c.HeartbeatTimeout, "poll_interval must be shorter than heartbeat_timeout"},
		{c.Kind == KindJob && process == nil && !c.NeedsAPI(), "the end of this job cannot be detected and would be reported as a stall: give process, or send heartbeats through the API"},
		{c.stops() && (process == nil || (process.User == "" && process.Cgroup == "")), "stop needs process::user or process::cgroup, so that an unrelated process is never signalled"},
	} {
		if rule.broken {
			problems = append(problems, errors.New(rule.message))
		}
	}
	return errors.Join(problems...)
}

// Validate implements the Collector's configuration check.
func (c *ProgressConfig) Validate() error {
	sources := 0
	for _, given := range []bool{c.File != "", c.Prometheus.HasValue(), c.API.HasValue()} {
		if given {
			sources++
		}
	}
	if sources != 1 || (c.Match != nil && c.File == "") {
		return errors.New("give exactly one of file (optionally with match), prometheus and api")
	}
	return progress.CheckGlob("file", c.File)
}

// Validate implements the Collector's configuration check.
func (c *RestartConfig) Validate() error {
	if !c.Stop && len(c.Command) == 0 {
		return errors.New("no action is configured: give stop: true, a command, or both")
	}
	return errors.Join(
		command.CheckGate(),
		validate.OptionalDuration("stop_timeout", c.StopTimeout),
		validate.Duration("timeout", c.Timeout),
		validate.Range("max_attempts", c.MaxAttempts, 1, 1000),
		validate.OptionalDuration("delay", c.Delay),
		validate.OptionalDuration("forget_after", c.ForgetAfter),
	)
}

// Validate implements the Collector's configuration check.
func (c *BreakerConfig) Validate() error {
	return errors.Join(
		validate.Range("failures", c.Failures, 1, 1000),
		validate.OptionalDuration("window", c.Window),
		validate.Duration("open_for", c.OpenFor),
	)
}
