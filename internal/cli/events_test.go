//go:build unix

package cli

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

func TestEventsRefusesFlagsThatSelectNothing(t *testing.T) {
	f := newFixture(t)
	for flags, want := range map[string]string{
		"--since 12": "such as 12h", "--since 1h --until 2h": "before --since", "--follow --until 1h": "remove --follow", "-n 0": "1 or more", "--device ''": "is empty",
	} {
		r := f.run("events " + flags)
		assert.Equal(t, exitUsage, r.status, flags)
		assert.Contains(t, r.err, want)
	}
}

func TestEventsPrintsEveryPageAndSaysWhatIsMissing(t *testing.T) {
	f := newFixture(t)
	listener, err := net.Listen("unix", f.userSocket)
	require.NoError(t, err)
	pages := map[string]client.Events{
		"0": {Events: []client.Event{{Time: now, Message: "one\x1b[2J\n"}}, Next: 7, More: true, Earlier: true},
		"7": {Events: []client.Event{{Time: now, Message: "two", Severity: client.SeverityError}}, Next: 8, Incomplete: "no disk"},
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(pages[r.FormValue("after")]))
	}))
	require.NoError(t, server.Listener.Close())
	server.Listener = listener
	server.Start()
	defer server.Close()

	r := f.run("events")
	assert.Equal(t, "2026-01-02 12:00:00  INFO   one?[2J?\n2026-01-02 12:00:00  ERROR  two\n", r.out)
	assert.Regexp(t, "(?s)no disk.*there are earlier events", r.err)
	assert.Equal(t, exitFailure, r.status)
}
