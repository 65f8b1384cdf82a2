//go:build linux

package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

type alertRule struct {
	Alert, Record, Expr string
	Labels, Annotations labelSet
}

type ruleFile struct{ Groups []struct{ Rules []alertRule } }

func readRules(t *testing.T, path string) (file ruleFile) {
	require.NoError(t, yaml.Unmarshal([]byte(textOf(t, path)), &file))
	require.NotEmpty(t, file.Groups)
	return file
}

func shippedAlerts(t *testing.T) (alerts []alertRule) {
	for _, group := range readRules(t, shippedRules).Groups {
		alerts = append(alerts, slices.DeleteFunc(group.Rules, func(rule alertRule) bool { return rule.Alert == "" })...)
	}
	require.NotEmpty(t, alerts)
	return alerts
}

func TestAlertRulesPassPromtool(t *testing.T) {
	t.Parallel()
	for _, arguments := range [][]string{{"check", "config", "prometheus.yml"}, {"test", "rules", "alerts_test.yml", "dcgm-names_test.yml"}} {
		command := installed(t, "promtool", arguments...)
		command.Dir = repository + "/deploy/prometheus"
		succeed(t, command)
	}
}

func TestEachAlertIsAnnotatedTestedDocumentedAndIndependentOfLoad(t *testing.T) {
	t.Parallel()
	unitTests := textOf(t, repository+"/deploy/prometheus/alerts_test.yml")
	manual := textOf(t, repository+"/docs/prometheus.md")
	for _, rule := range shippedAlerts(t) {
		assert.ElementsMatch(t, []string{"summary", "reason", "action"}, slices.Collect(maps.Keys(rule.Annotations)), rule.Alert)
		assert.NotRegexp(t, "score|device_health_status|utilization|activity|memory|power|temperature|throttling", rule.Expr)
		assert.Contains(t, unitTests, "- alertname: "+rule.Alert+"\n")
		assert.Contains(t, manual, "| `"+rule.Alert+"` | "+rule.Labels["severity"]+" |")
	}
}
