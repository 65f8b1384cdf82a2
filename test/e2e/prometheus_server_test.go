//go:build linux

package e2e

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const shippedRules = repository + "/deploy/prometheus/alerts.yml"

// prometheusServer is a Prometheus that runs the shipped configuration and rules, with the test's targets and shorter intervals.
type prometheusServer struct{ address string }

func startPrometheus(t *testing.T, targets ...string) prometheusServer {
	t.Helper()
	overrides := strings.NewReplacer("localhost:9464", strings.Join(targets, ", "), "10s", "1s", "alerts.yml", "alerts.yml, dcgm-names.yml")
	dir := telemetrytest.Tree(t, t.TempDir(), map[string]string{
		"prometheus.yml": overrides.Replace(textOf(t, repository+"/deploy/prometheus/prometheus.yml")),
		"alerts.yml":     textOf(t, shippedRules),
		"dcgm-names.yml": textOf(t, dcgmRules),
	})
	p := prometheusServer{ownAddress(t)}
	run(t, installed(t, "prometheus", "--config.file", dir+"/prometheus.yml", "--storage.tsdb.path", dir+"/data",
		"--web.listen-address", p.address, "--scrape.discovery-reload-interval", "100ms"))
	return p
}

// getPrometheusAPI requests a route of the HTTP API and returns the data field of the response.
func getPrometheusAPI[Data any](t require.TestingT, p prometheusServer, route string) Data {
	var response struct {
		Status string
		Data   Data
	}
	body, err := get("http://" + p.address + "/api/v1/" + route)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(body), &response), body)
	require.Equal(t, "success", response.Status, "%s\n%s", route, body)
	return response.Data
}

type labelSet = map[string]string

type prometheusSample struct {
	Metric labelSet
	// Value is the time, and the value as a string.
	Value [2]json.RawMessage
}

func (p prometheusServer) samples(t require.TestingT, expression string) []prometheusSample {
	return getPrometheusAPI[struct{ Result []prometheusSample }](t, p, "query?query="+url.QueryEscape(expression)).Result
}

// query returns the labels of each series of an expression.
func (p prometheusServer) query(t require.TestingT, expression string) (series []labelSet) {
	for _, sample := range p.samples(t, expression) {
		series = append(series, sample.Metric)
	}
	return series
}

// awaitData waits until all the expressions return data at the same time.
func (p prometheusServer) awaitData(t *testing.T, expressions ...string) {
	t.Helper()
	p.retryUntilPasses(t, func(c *assert.CollectT) {
		for _, expression := range expressions {
			assert.NotEmpty(c, p.query(c, expression), expression)
		}
	})
}

// retryUntilPasses repeats the check until its assertions pass, and fails the test on a timeout.
func (prometheusServer) retryUntilPasses(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, telemetrytest.Timeout, 200*time.Millisecond)
}

type prometheusAlert struct {
	State               string
	Labels, Annotations labelSet
}

// alerts returns the pending and firing alerts with the given name.
func (p prometheusServer) alerts(t require.TestingT, name string) (alerts []prometheusAlert) {
	for _, alert := range getPrometheusAPI[struct{ Alerts []prometheusAlert }](t, p, "alerts").Alerts {
		if alert.Labels["alertname"] == name {
			alerts = append(alerts, alert)
		}
	}
	return alerts
}
