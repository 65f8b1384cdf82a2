package scraper

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

// recordProblems records a point for every kind, so that a problem's end shows as 0.
func (m *Metrics) recordProblems(now pcommon.Timestamp) {
	counts := map[client.ProblemKind]int64{}
	for _, p := range m.source.Problems() {
		counts[p.Kind]++
	}
	for _, kind := range client.ProblemKindValues() {
		m.builder.RecordDeviceHealthProblemsDataPoint(now, counts[kind], metadata.MapAttributeDeviceHealthProblemKind[kind.String()])
	}
}
