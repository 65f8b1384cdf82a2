package client

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPendingIsABooleanOrACount(t *testing.T) {
	for text, want := range map[string]*bool{"true": new(true), "false": new(false), "3": new(true), "0.5": new(true), "0": new(false), "null": nil} {
		var beat Heartbeat
		require.NoError(t, json.Unmarshal([]byte(`{"progress": 7, "pending": `+text+`}`), &beat))
		assert.Equal(t, Heartbeat{Progress: new(uint64(7)), Pending: want}, beat, text)
	}
	for body, want := range map[string]string{`{"pending": -1}`: "pending is -1", `{"pending": "yes"}`: `pending is "yes"`, `{"pendng": 1}`: "pendng"} {
		assert.ErrorContains(t, json.Unmarshal([]byte(body), &Heartbeat{}), want)
	}
}
