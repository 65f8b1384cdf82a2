package errorclass

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

type section struct {
	Errors Overrides `mapstructure:"errors"`
}

func load(t *testing.T, yaml string) (Overrides, error) {
	t.Helper()
	retrieved, err := confmap.NewRetrievedFromYAML([]byte("errors: {" + yaml + "}"))
	require.NoError(t, err)
	conf, err := retrieved.AsConf()
	require.NoError(t, err)
	var config section
	if err := conf.Unmarshal(&config); err != nil {
		return nil, err
	}
	return config.Errors, confmap.Validate(&config)
}

func TestOverrides(t *testing.T) {
	for _, c := range []struct {
		yaml, code string
		fatal      bool
		want       string
	}{
		{`79: {action: inspect}`, "79", false, "reboot_required uncorrected failed inspect reset"},
		{`"79": {clears: quiet}`, "79", false, "reboot_required uncorrected failed reboot_node quiet"},
		{`79: {state: ok}`, "79", false, "reboot_required uncorrected ok none at_once"},
		{`79: {state: degraded}`, "79", false, "reboot_required uncorrected degraded reboot_node reset"},
		{`79: `, "79", false, "reboot_required uncorrected failed reboot_node reset"},
		{`13: {state: ok}`, "13", false, "application_error application ok restart_workload at_once"},
		{`43: {state: degraded}`, "43", false, "application_stopped application degraded inspect quiet"},
		{`43: {state: failed}`, "45", false, "application_stopped application ok none at_once"},
		{`999: {state: failed, kind: uncorrected}`, "999", false, "unknown uncorrected failed inspect reset"},
		{`13: {}, edac_ue: {class: notice}`, "edac_ue", false, "notice informational ok none at_once"},
		{`109: {class: reset_required, action: inspect}`, "109", false, "reset_required uncorrected failed inspect reset"},
		{`149: {class: notice}`, "149", true, "notice informational ok none at_once"},
		{`sxid_1: {action: inspect}`, "sxid_1", true, "fatal_link_error uncorrected failed inspect reset"},
		{`sxid_1: {action: inspect}, sxid_*: {class: notice}`, "sxid_1", true, "notice informational ok inspect at_once"},
	} {
		overrides, err := load(t, c.yaml)
		require.NoError(t, err, c.yaml)
		assert.Equal(t, c.want, summarize(NewTable(overrides).Lookup(c.code, c.fatal)), c.yaml)
	}
}

func TestChangingTheClassKeepsTheMeaning(t *testing.T) {
	overrides, err := load(t, `79: {class: notice}, 48: {meaning: Call the vendor}`)
	require.NoError(t, err)
	table := NewTable(overrides)
	assert.Equal(t, NewTable(nil).Lookup("79", false).Meaning, table.Lookup("79", false).Meaning)
	assert.Equal(t, "Call the vendor", table.Lookup("48", false).Meaning)
}

func TestErrorsNameTheKeyValueAndFix(t *testing.T) {
	for yaml, want := range map[string][]string{
		`79: {state: broken}`:          {"79", `state is "broken"`, "one of ok, predicted_failure, degraded, failed"},
		`79: {state: unknown}`:         {"79", `state is "unknown"`, "one of ok"},
		`79: {state: 3}`:               {"79", `state is "3"`, "one of ok"},
		`79: {action: reboot}`:         {"79", `action is "reboot"`, "reboot_node"},
		`79: {kind: bad}`:              {"79", `kind is "bad"`, "uncorrected"},
		`79: {clears: never}`:          {"79", `clears is "never"`, "at_once, quiet, reset"},
		`79: {class: harmless}`:        {"79", `class is "harmless"`, "application_error"},
		`79: {sate: ok}`:               {"79", "sate"},
		`79: {clears: at_once}`:        {"79", "clears is at_once", "set clears to quiet or reset"},
		`149: {clears: at_once}`:       {"149", "state failed", "set clears to quiet or reset"},
		`13: {clears: reset}`:          {"13", "clears is reset", "set a state other than ok"},
		`xid79: {}, amd_ring_hang: {}`: {"xid79: unknown error code", "amd_ring_hang: ", "such as 79"},
		`"079": {state: ok}`:           {"079", "such as 79"},
	} {
		_, err := load(t, yaml)
		for _, part := range want {
			require.ErrorContains(t, err, part, yaml)
		}
	}
	assert.ErrorContains(t, Overrides{"79": {State: new(device.StateUnknown)}}.Validate(), `79: state is "unknown"`)
}

func TestOverridesMarshalRoundTrip(t *testing.T) {
	overrides, err := load(t, `79: {state: degraded, clears: quiet}, 13: {kind: informational, action: none}`)
	require.NoError(t, err)
	conf := confmap.New()
	require.NoError(t, conf.Marshal(section{overrides}))
	var again section
	require.NoError(t, conf.Unmarshal(&again))
	assert.Equal(t, overrides, again.Errors)
}
