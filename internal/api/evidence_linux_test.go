package api

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/jobs"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
)

func TestAUserGetsOnlyTheEvidenceOfTheirOwnProcesses(t *testing.T) {
	s := newServer(t)
	none := func() []device.Snapshot { return nil }
	s.service.Workloads.Explainer = &evidence.Explainer{Root: "/", Devices: func(context.Context) []device.Snapshot { return none() }}
	s.service.Workloads.Jobs = jobs.NewTracker(jobs.Settings{Root: "/", Snapshots: none})
	defer s.service.Workloads.Jobs.Close()
	owner, other := supervisor.Caller{UID: uint32(os.Getuid())}, supervisor.Caller{UID: uint32(os.Getuid() + 1)}
	pid := fmt.Sprint(os.Getpid())
	require.Equal(t, http.StatusCreated, s.do(owner, "PUT", "targets/job", `{"pid": `+pid+`}`).Code)
	require.Equal(t, http.StatusCreated, s.do(owner, "PUT", "targets/bare", "").Code)

	for _, path := range []string{"targets/job/evidence", "processes/" + pid + "/evidence"} {
		assert.Contains(t, s.do(owner, "GET", path, "").Body.String(), `"pid":`+pid, path)
		assert.Equal(t, http.StatusForbidden, s.do(other, "GET", path, "").Code, path)
	}
	for path, status := range map[string]int{
		"targets/bare": http.StatusConflict, "targets/none": http.StatusNotFound, "targets/job%2F1": http.StatusNotFound, "jobs/none": http.StatusNotFound,
		"processes/-1": http.StatusBadRequest, "processes/2147483647": http.StatusNotFound,
	} {
		assert.Equal(t, status, s.do(owner, "GET", path+"/evidence", "").Code, path)
	}
}
