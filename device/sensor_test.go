package device

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEverySensorRejectsPlaceholderValues(t *testing.T) {
	for _, sensor := range SensorValues() {
		assert.NotZero(t, sensorSpecs[sensor], sensor)
		for _, placeholder := range []float64{math.NaN(), math.Inf(1), math.MaxUint64, -1000} {
			assert.False(t, sensor.Plausible(placeholder), "%v of %v", sensor, placeholder)
		}
	}
}

func TestReadingsGiveValuesAndLimits(t *testing.T) {
	readings := Readings{{Sensor: PowerDraw, Value: 0}, {Sensor: PowerLimit, Value: 700}, {Sensor: MemoryTotal, Value: 80}}
	_, present := readings.Value(PowerDraw)
	assert.True(t, present, "zero is a reading")
	_, present = readings.Value(Temperature)
	assert.False(t, present)
	assert.Equal(t, Readings{{Sensor: PowerLimit, Value: 700}}, readings.Limits(PowerDraw))
}

func TestSnapshotJSONRoundTripUsesEnumNames(t *testing.T) {
	before := Snapshot{Readings: Readings{{Sensor: PCIeWidth, Value: 16}}, Status: StatusWarning, Fault: Fault{State: StatePredictedFailure}}
	text, err := json.Marshal(before)
	require.NoError(t, err)
	assert.Contains(t, string(text), `"sensor":"pcie_width"`)
	assert.Contains(t, string(text), `"state":"predicted_failure"`)
	var after Snapshot
	require.NoError(t, json.Unmarshal(text, &after))
	assert.Equal(t, before, after)
}
