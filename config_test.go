package devicehealthreceiver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestBackendsAreExactlyThoseNamed(t *testing.T) {
	type chosen struct{ automatic, cuda, cpu bool }
	for yaml, want := range map[string]chosen{
		"{}":                             {automatic: true},
		"backends:":                      {automatic: true},
		"backends: {}":                   {},
		"backends: {cuda: {}}":           {cuda: true},
		"backends:\n  cuda:\n  cpu:\n":   {cuda: true, cpu: true},
		"backends: {cpu: {self: false}}": {cpu: true},
		"backends: {cpu: , cuda: {enabled: false}}": {cpu: true},
	} {
		config, err := load(t, yaml)
		require.NoError(t, err, yaml)
		got := chosen{automatic: config.Backends == nil}
		if !got.automatic {
			got.cuda = config.Backends.CUDA.HasValue()
			got.cpu = config.Backends.CPU.HasValue()
		}
		assert.Equal(t, want, got, yaml)
	}
}

func TestWhatIsNotSetKeepsItsDefault(t *testing.T) {
	config, err := load(t, `{backends: {cuda: {expected_count: 8}}, health: {weights: {cuda: {power: 0}}, steps: {temperature: [{above: 85, value: 0}]}}}`)
	require.NoError(t, err)
	assert.Equal(t, []time.Duration{10 * time.Second, 5 * time.Second, time.Minute},
		[]time.Duration{config.CollectionInterval, config.Timeout, config.Backends.CUDA.Get().InitTimeout})
	assert.InDelta(t, 0.3, config.Health.Weights.CUDA.Temperature, 0)
	require.Len(t, config.Health.Steps.Temperature, 1, "a list replaces the default")
	assert.Nil(t, config.Health.Steps.Temperature[0].From)
}

func TestMistakesAreNamed(t *testing.T) {
	for yaml, want := range map[string][]string{
		"colection_interval: 5s":            {"invalid keys: colection_interval"},
		"collection_interval: 10":           {"collection_interval is 10ns", "with its unit"},
		"collection_interval: soon":         {"collection_interval", "duration"},
		"timeout: 0s":                       {"timeout is 0s"},
		"initial_delay: 5":                  {"initial_delay is 5ns"},
		"host_name: [a]":                    {"host_name", "string"},
		"root_path: /no/such/place":         {`root_path is "/no/such/place"`},
		"backends: {nvidia: {}}":            {`no backend "nvidia"`, "cuda (NVIDIA)"},
		"workloads: {max_processes: -1}":    {"workloads", "max_processes is -1"},
		"api: {endpoint: 'localhost:9400'}": {"api", "give auth an authenticator"},
		"api: {endpoint: /a, tls: {}}":      {"remove tls"},
		"watchdog: {targets: [{id: a, process: {user: 0}}, {id: a, process: {user: 0}}]}": {`two targets have the id "a"`},
		"backends: [cuda]":                          {"backends"},
		"backends: {cuda: {expected_count: -1}}":    {"backends::cuda", "expected_count is -1", "from 0 to 1024"},
		"backends: {cuda: {expected_count: eight}}": {"expected_count", "int"},
		"backends: {cuda: {init_timeout: 60}}":      {"init_timeout is 60ns"},
		"backends: {cpu: {max_processes: 0}}":       {"max_processes is 0"},
		"backends: {cpu: {processes: [{}]}}":        {"processes::0", "selects nothing"},

		"backends: {cpu: {processes: [{arguments: '('}]}}":     {"arguments", "missing closing )"},
		"backends: {cpu: {processes: [{user: no-such-user}]}}": {"user", `"no-such-user"`},

		"health: {silent_after: -1s}":                     {"silent_after is -1s"},
		"health: {weights: {cuda: {power: -1}}}":          {"health::weights::cuda", "power is -1"},
		"health: {weights: {cuda: {power: .nan}}}":        {"power is NaN"},
		"health: {thresholds: {warning: 0.95}}":           {"health::thresholds", "warning 0.95"},
		"health: {steps: {power: [{from: 1, value: 2}]}}": {"health::steps::power::0", "value is 2"},
		"health: {steps: {power: [{from: 1}]}}":           {"health::steps::power::0", "needs a value"},

		"health: {steps: {power: [{from: 9, value: 1}, {from: 8, value: 1}]}}": {"health::steps::power", "rising order"},
		"metrics: {hw.temprature: {enabled: false}}":                           {"hw.temprature"},
		"events: {device_health.fault: {enabled: false}}":                      {"device_health.fault"},
	} {
		_, err := load(t, yaml)
		for _, part := range want {
			assert.ErrorContains(t, err, part, yaml)
		}
	}
}

func TestMistakesInTargetsAreNamed(t *testing.T) {
	const process = "id: a, process: {pid_file: /run/a.pid}, "
	for target, want := range map[string]string{
		"process: {executable: a}":               "id has 0 bytes",
		"id: a":                                  "there is nothing to watch",
		"id: probe/cuda, process: {user: 0}":     "the receiver's own",
		"id: a, process: ":                       "selects nothing",
		"id: a, process: {cgroup: trainer}":      `cgroup is "trainer"`,
		process + "kind: daemon":                 "daemon",
		process + "stall_timeout: 5m":            "stall_timeout needs progress",
		process + "progress: {file: /a}":         "progress needs stall_timeout",
		process + "heartbeat_timeout: 60":        "heartbeat_timeout is 60ns",
		process + "heartbeat_timeout: 1m":        "the API, which is off",
		process + "http: {url: 'http://a'}":      "http needs heartbeat_timeout",
		process + "devices: [gpu0]":              `"gpu0" names no GPU`,
		process + "breaker: {failures: 0}":       "failures is 0",
		process + "restart: {delay: 1s}":         "no action is configured",
		process + "restart: {stop: true}":        "stop needs process::user or process::cgroup",
		process + "restart: {command: [reboot]}": "--feature-gates=receiver.device_health.actions",

		process + "restart: {command: 'systemctl restart a'}":                                           "as a list",
		process + "heartbeat_timeout: 1m, http: {url: 'localhost:8000'}":                                `url is "localhost:8000"`,
		process + "stall_timeout: 1m, progress: {file: /a, api: }":                                      "exactly one of",
		process + "stall_timeout: 1m, progress: {file: '/a/['}":                                         "not a valid glob",
		"id: a, kind: job, stall_timeout: 1m, progress: {file: /a}":                                     "the end of this job cannot be detected",
		process + "stall_timeout: 1m, progress: {prometheus: {url: 'http://a', metric: 'rate(a[1m])'}}": "is not a metric selector",
	} {
		_, err := load(t, "watchdog: {targets: [{"+target+"}]}")
		assert.ErrorContains(t, err, want, target)
	}
}

func TestUserMayBeANumber(t *testing.T) {
	config, err := load(t, "backends: {cpu: {processes: [{user: 1000}]}}")
	require.NoError(t, err)
	id, err := config.Backends.CPU.Get().Processes[0].User.ID()
	require.NoError(t, err)
	assert.EqualValues(t, 1000, id)
}

func load(t *testing.T, layers ...string) (*Config, error) {
	t.Helper()
	config := createDefaultConfig().(*Config)
	return config, telemetrytest.LoadConfig(t, config, layers...)
}
