package scraper

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestEverySensorBecomesAMetric(t *testing.T) {
	for _, sensor := range device.SensorValues() {
		assert.True(t, slices.ContainsFunc(recordersByKind[:], func(table *recorderTable) bool { return table[sensor] != nil }), sensor)
	}
}

func sameValues[Ours fmt.Stringer, Theirs ~int](t *testing.T, ours []Ours, theirs map[string]Theirs) {
	t.Helper()
	names := make([]string, len(ours))
	for i, value := range ours {
		names[i] = value.String()
	}
	assert.ElementsMatch(t, names, slices.Collect(maps.Keys(theirs)))
}

// The enums are matched by name, so a value missing from metadata.yaml would be emitted as an empty string.
func TestEnumsAgreeWithTheMetadata(t *testing.T) {
	sameValues(t, device.StatusValues(), metadata.MapAttributeDeviceHealthStatus)
	sameValues(t, device.FactorValues(), metadata.MapAttributeDeviceHealthFactor)
	sameValues(t, device.ActionValues(), metadata.MapAttributeDeviceHealthAction)
	sameValues(t, device.StateValues()[1:], metadata.MapAttributeHwState)
	sameValues(t, device.SourceValues(), metadata.MapAttributeDeviceHealthErrorSource)
	sameValues(t, device.DeviationValues(), metadata.MapAttributeDeviceHealthAnomalyKind)
	sameValues(t, watchdog.StateValues(), metadata.MapAttributeDeviceHealthTargetState)
	sameValues(t, watchdog.BreakerStateValues(), metadata.MapAttributeDeviceHealthBreakerState)
	sameValues(t, watchdog.FaultKindValues(), metadata.MapAttributeFaultErrorType)
}
