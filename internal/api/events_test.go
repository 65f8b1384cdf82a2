package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/history"
)

func withHistory(t *testing.T) *server {
	s := newServer(t)
	s.service.History = history.New(history.Settings{Devices: func() []device.Snapshot { return nil }})
	s.Handler = s.service.handler()
	return s
}

func TestBadQueriesOfEventsGetAClearError(t *testing.T) {
	s := withHistory(t)
	for query, want := range map[string]string{
		"since=soon": "such as 12h", "until=12": "such as 12h", "limit=-1": "whole number", "after=x": "whole number", "wait=5s": "true or false",
		"device=": "1 to 100 devices", "device=" + strings.Repeat("0,", 101): "1 to 100 devices", "from=1h": "give only since", "since=%zz": "invalid query",
	} {
		response := s.do(alice, "GET", "events?"+query, "")
		assert.Equal(t, http.StatusBadRequest, response.Code, query)
		assert.Contains(t, response.Body.String(), want)
	}
	assert.Equal(t, http.StatusNotFound, s.do(alice, "GET", "events?device=3", "").Code)
}

func TestAFollowerWaitsWithoutHoldingItsUsersTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := withHistory(t)
		var first client.Events
		require.NoError(t, json.Unmarshal(s.do(alice, "GET", "events?since=2+hours+ago", "").Body.Bytes(), &first))
		began := time.Now()
		waited := make(chan int)
		go func() { waited <- s.do(alice, "GET", fmt.Sprint("events?wait=true&after=", first.Next), "").Code }()
		synctest.Wait()
		assert.Equal(t, http.StatusOK, s.do(alice, "GET", "events", "").Code)
		assert.Zero(t, time.Since(began))
		assert.Equal(t, http.StatusOK, <-waited)
		assert.Equal(t, eventWait, time.Since(began))
	})
}
