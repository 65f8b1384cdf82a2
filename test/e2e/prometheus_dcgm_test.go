//go:build linux

package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

const dcgmRules = repository + "/deploy/prometheus/dcgm-names.yml"

// values returns the value of each series of an expression, by the given labels' values joined with slashes.
func (p prometheusServer) values(t require.TestingT, expression string, labels ...string) map[string]float64 {
	values := map[string]float64{}
	for _, sample := range p.samples(t, expression) {
		var key []string
		for _, label := range labels {
			key = append(key, sample.Metric[label])
		}
		value, err := strconv.ParseFloat(strings.Trim(string(sample.Value[1]), `"`), 64)
		require.NoError(t, err)
		assert.NotContains(t, values, strings.Join(key, "/"), "%s has two such series", expression)
		values[strings.Join(key, "/")] = value
	}
	return values
}

// checkDCGMNames runs the kinds of query that users of dcgm-exporter have. See [fleet.createNodes] for the GPUs.
func (f *fleet) checkDCGMNames(t *testing.T) {
	type values = map[string]float64
	f.retryUntilPasses(t, func(c *assert.CollectT) {
		for name, want := range map[string]float64{
			"DEV_SM_CLOCK": 1965, "DEV_MEM_CLOCK": 2619, "DEV_MEMORY_TEMP": 55, "DEV_GPU_TEMP": 59, "DEV_POWER_USAGE": 632,
			"DEV_TOTAL_ENERGY_CONSUMPTION": 7200000000, "DEV_PCIE_REPLAY_COUNTER": 9, "DEV_XID_ERRORS": 0, "DEV_NVLINK_BANDWIDTH_TOTAL": 0,
			"DEV_GPU_UTIL": 100, "DEV_MEM_COPY_UTIL": 11, "DEV_ENC_UTIL": 3, "DEV_DEC_UTIL": 4,
			"DEV_FB_FREE": 61747, "DEV_FB_USED": 19660, "DEV_FB_RESERVED": 512,
			"DEV_UNCORRECTABLE_REMAPPED_ROWS": 1, "DEV_CORRECTABLE_REMAPPED_ROWS": 2, "DEV_ROW_REMAP_FAILURE": 0,
			"PROF_GR_ENGINE_ACTIVE": 0.99, "PROF_PIPE_TENSOR_ACTIVE": 0.6, "PROF_DRAM_ACTIVE": 0.35,
		} {
			assert.Equal(c, values{"solo": want}, f.values(c, "DCGM_FI_"+name+`{Hostname="node-a", gpu="1"}`, "pod"), name)
		}
		// GPU 3 has no GPM.
		assert.InDeltaMapValues(c, values{"1": 100, "3": 100}, f.values(c, `DCGM_FI_PROF_PCIE_TX_BYTES{Hostname="node-a", gpu=~"1|3"} / 2^20`, "gpu"), 20)
		assert.InDeltaMapValues(c, values{"1": 300, "3": 300}, f.values(c, `DCGM_FI_PROF_PCIE_RX_BYTES{Hostname="node-a", gpu=~"1|3"} / 2^20`, "gpu"), 60)

		assert.Equal(c, values{"node-a": 5 * 632, "node-b": 2*632 + 100}, f.values(c, `sum by (Hostname) (DCGM_FI_DEV_POWER_USAGE{instance=~".+"})`, "Hostname"))
		assert.Equal(c, values{"/": 8}, f.values(c, `count(DCGM_FI_DEV_GPU_TEMP)`, "gpu", "pod"))
		assert.Equal(c, values{"1": 1024, "2": 1024}, f.values(c, `DCGM_FI_DEV_FB_USED{gpu="4"}`, "GPU_I_ID"))
		assert.Equal(c, values{"trainer-0": 100, "trainer-1": 100, "solo": 100, "slice": 99},
			f.values(c, `avg by (pod) (DCGM_FI_DEV_GPU_UTIL{namespace="ml", pod!=""})`, "pod"))
		assert.Equal(c, values{"node-a/0": 100, "node-b/0": 100}, f.values(c, `DCGM_FI_DEV_GPU_UTIL{hpc_job="42"}`, "hostname", "gpu"))

		instance := f.query(c, `DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{exported_pod="slice"}`)
		require.Len(c, instance, 1)
		assert.Equal(c, labelSet{
			"__name__": "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "job": "devicehealth", "instance": f.scrapeAddresses[0],
			"Hostname": "node-a", "hostname": "node-a", "gpu": "4", "UUID": nvmltest.UUID(4), "device": "nvidia6", "modelName": "Simulated H100",
			"pci_bus_id": "00000000:1E:00.0", "DCGM_FI_DRIVER_VERSION": "590.48.01", "GPU_I_ID": "2", "GPU_I_PROFILE": "1g.10gb",
			"namespace": "ml", "pod": "slice", "container": "main", "exported_namespace": "ml", "exported_pod": "slice", "exported_container": "main",
		}, instance[0])
	})
}

// checkAlertOnXidCodes expects that GPU 1 of host a has had Xid 79.
func (f *fleet) checkAlertOnXidCodes(t *testing.T) {
	f.retryUntilPasses(t, func(c *assert.CollectT) {
		for _, alert := range []string{`DCGM_FI_DEV_XID_ERRORS == 48 or DCGM_FI_DEV_XID_ERRORS == 79`, `DCGM_FI_DEV_XID_ERRORS{err_code=~"48|79"}`} {
			assert.Equal(c, map[string]float64{"node-a/1/solo": 79}, f.values(c, alert, "Hostname", "gpu", "pod"), alert)
		}
	})
	metrics, err := get("http://" + f.address + "/metrics")
	require.NoError(t, err)
	assert.Regexp(t, `prometheus_rule_evaluation_failures_total{.*dcgm_names"} 0\n`, metrics)
}

func TestEachDCGMNameIsDocumented(t *testing.T) {
	t.Parallel()
	names := firstGroups(`record: (DCGM\w+)`, textOf(t, dcgmRules))
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Contains(t, textOf(t, repository+"/docs/dcgm-exporter.md"), "`"+name+"`")
	}
}

func TestChartHasTheSameDCGMRules(t *testing.T) {
	t.Parallel()
	assert.NotContains(t, succeed(t, helm(t, "template", "{}")), "PrometheusRule")
	var rule struct {
		Metadata struct{ Labels labelSet }
		Spec     ruleFile
	}
	manifest := succeed(t, helm(t, "template --show-only templates/prometheusrule.yaml", "prometheus: {dcgmNames: {enabled: true, labels: {release: x}}}"))
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &rule))
	assert.Equal(t, "x", rule.Metadata.Labels["release"])
	assert.Equal(t, readRules(t, dcgmRules), rule.Spec, "run make generate")
}
