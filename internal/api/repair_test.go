package api

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRepairRoutesRefuseBadRequests(t *testing.T) {
	s := newServer(t)
	for _, c := range []struct {
		route, body string
		status      int
		contains    string
	}{
		{"test", "", 400, "result is incomplete"},
		{"test", `{"passed": true, "level": "long"}`, 400, "long"},
		{"test", `{"passed": true, "speeds": {"memory": -1}}`, 400, "negative"},
		{"test", `{"passed": true}`, 404, "no such device"},
		{"recover", `{"step": "reboot"}`, 400, "reboot"},
		{"recover", "", 404, "no such device"},
	} {
		response := s.do(root, "POST", "devices/0/"+c.route, c.body)
		assert.Equal(t, c.status, response.Code, c)
		assert.Contains(t, response.Body.String(), c.contains)
		assert.Equal(t, http.StatusForbidden, s.do(alice, "POST", "devices/0/"+c.route, c.body).Code, c)
	}
}
