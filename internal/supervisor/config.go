package supervisor

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

const defaultGrace = 10 * time.Minute

// Config is the watchdog section of the configuration.
type Config struct {
	Targets []TargetConfig `mapstructure:"targets"`
	// MaxTargets bounds the targets registered through the API.
	MaxTargets int `mapstructure:"max_targets"`
	// MaxTargetsPerUser bounds those of a user who may not control. If 0, it is a tenth of MaxTargets.
	MaxTargetsPerUser int `mapstructure:"max_targets_per_user"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{MaxTargets: 10_000} }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error {
	problems := []error{
		validate.Range("max_targets", c.MaxTargets, 0, 1_000_000),
		validate.Range("max_targets_per_user", c.MaxTargetsPerUser, 0, max(c.MaxTargets, 0)),
	}
	seen := map[string]bool{}
	for i := range c.Targets {
		id := c.Targets[i].ID
		if seen[id] {
			problems = append(problems, fmt.Errorf("two targets have the id %q: give each its own", id))
		}
		seen[id] = true
	}
	return errors.Join(problems...)
}

// Kind says whether a target may end.
type Kind uint8

//go:generate enumer -text -transform=snake -type=Kind -trimprefix=Kind -output=generated_enums.go

// A service must always run, and a job may finish.
const (
	KindService Kind = iota
	KindJob
)

// TargetConfig is one workload.
type TargetConfig struct {
	ID   string `mapstructure:"id"`
	Kind Kind   `mapstructure:"kind"`

	Process  configoptional.Optional[host.Selector]       `mapstructure:"process"`
	HTTP     configoptional.Optional[progress.PageConfig] `mapstructure:"http"`
	API      Feeder                                       `mapstructure:"api"`
	Progress configoptional.Optional[ProgressConfig]      `mapstructure:"progress"`
	// Devices are the GPUs that it uses.
	Devices []DeviceRef `mapstructure:"devices"`

	// A timeout of 0 is off, and a poll interval of 0 follows the timeouts.
	StallTimeout     time.Duration `mapstructure:"stall_timeout"`
	HeartbeatTimeout time.Duration `mapstructure:"heartbeat_timeout"`
	StartupGrace     time.Duration `mapstructure:"startup_grace"`
	PollInterval     time.Duration `mapstructure:"poll_interval"`

	Restart configoptional.Optional[RestartConfig] `mapstructure:"restart"`
	Breaker BreakerConfig                          `mapstructure:"breaker"`
}

// Feeder is who, besides root and the collector's user, may feed a target through the API.
type Feeder struct {
	User host.User `mapstructure:"user"`
}

// ProgressConfig is where progress comes from.
type ProgressConfig struct {
	// File is a path or a glob, and Match the lines in it that count.
	File       string                                             `mapstructure:"file"`
	Match      *regexp.Regexp                                     `mapstructure:"match"`
	Prometheus configoptional.Optional[progress.PrometheusConfig] `mapstructure:"prometheus"`
	API        configoptional.Optional[Feeder]                    `mapstructure:"api"`
}

// RestartConfig is what is done about a fault.
type RestartConfig struct {
	// Stop ends the process tree, which has StopTimeout between SIGTERM and SIGKILL.
	Stop        bool          `mapstructure:"stop"`
	StopTimeout time.Duration `mapstructure:"stop_timeout"`
	// Command comes after any stop. It has Timeout, as has the wait for the GPUs to be left.
	Command command.Line  `mapstructure:"command"`
	Timeout time.Duration `mapstructure:"timeout"`

	MaxAttempts int           `mapstructure:"max_attempts"`
	Delay       time.Duration `mapstructure:"delay"`
	// ForgetAfter, if 0, follows the timeouts.
	ForgetAfter time.Duration `mapstructure:"forget_after"`
}

// BreakerConfig is when restarts are held back. A window of 0 follows the timeouts.
type BreakerConfig struct {
	Failures int           `mapstructure:"failures"`
	Window   time.Duration `mapstructure:"window"`
	OpenFor  time.Duration `mapstructure:"open_for"`
}

func defaultTarget() TargetConfig {
	return TargetConfig{
		Process:      configoptional.Default(host.Selector{}),
		HTTP:         configoptional.Default(progress.PageConfig{}),
		Progress:     configoptional.Default(ProgressConfig{API: configoptional.Default(Feeder{})}),
		Restart:      configoptional.Default(RestartConfig{StopTimeout: 30 * time.Second, Timeout: time.Minute, MaxAttempts: 3, Delay: 2 * time.Second}),
		StartupGrace: defaultGrace,
		Breaker:      BreakerConfig{Failures: 5, OpenFor: 30 * time.Second},
	}
}

// Unmarshal gives each target of the list its defaults.
func (c *TargetConfig) Unmarshal(conf *confmap.Conf) error {
	*c = defaultTarget()
	return conf.Unmarshal(c)
}

// NeedsAPI reports whether the target can only be fed through the API.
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
	process := c.Process.Get()
	for _, rule := range []struct {
		broken bool
		mend   string
	}{
		{strings.HasPrefix(c.ID, "probe/") || strings.HasPrefix(c.ID, state.RecoveryPrefix), "ids that begin with probe/ or device/ are the receiver's own: choose another"},
		{process == nil && !c.HTTP.HasValue() && !c.Progress.HasValue() && c.HeartbeatTimeout == 0, "there is nothing to watch: give process, http, progress or heartbeat_timeout"},
		{c.Progress.HasValue() && c.StallTimeout == 0, "progress needs stall_timeout: no default is safe, so give one longer than the longest pause"},
		{!c.Progress.HasValue() && c.StallTimeout > 0, "stall_timeout needs progress: give a file, prometheus or api"},
		{c.HTTP.HasValue() && c.HeartbeatTimeout == 0, "http needs heartbeat_timeout: give how long it may be silent"},
		{c.HTTP.HasValue() && c.HeartbeatTimeout > 0 && c.PollInterval >= c.HeartbeatTimeout, "poll_interval must be shorter than heartbeat_timeout"},
		{c.Kind == KindJob && process == nil && !c.NeedsAPI(), "a job's end must be seen, or it would pass for a stall: give process, or feed it through the API"},
		{c.stops() && (process == nil || (process.User == "" && process.Cgroup == "")), "stop needs process::user or process::cgroup, to be sure whose process it signals"},
	} {
		if rule.broken {
			problems = append(problems, errors.New(rule.mend))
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
		return errors.New("give exactly one of file (with match, if you like), prometheus and api")
	}
	if _, err := filepath.Match(c.File, ""); err != nil {
		return fmt.Errorf("file is %q, which is no glob: %w", c.File, err)
	}
	return nil
}

// Validate implements the Collector's configuration check.
func (c *RestartConfig) Validate() error {
	if !c.Stop && len(c.Command) == 0 {
		return errors.New("it does nothing: give stop: true, a command, or both")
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
