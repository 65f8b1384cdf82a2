package workloads

import (
	"context"
	"fmt"
	"io/fs"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func slurmCgroup(job int) string {
	return fmt.Sprintf("0::/system.slice/slurmstepd.scope/job_%d/step_0/user/task_0", job)
}

// newResolver has a host on which processes 11 and 12 belong to Slurm job 41, and process 13 to job 42.
func newResolver(t *testing.T, config Config) *Resolver {
	root := telemetrytest.HostRunning(t, map[int]string{11: slurmCgroup(41), 12: slurmCgroup(41), 13: slurmCgroup(42)})
	return NewResolver(config, host.Root(root))
}

// gpuWith returns a GPU on which each process uses as many bytes as its pid.
func gpuWith(id string, pids ...int) health.Observation {
	o := health.Observation{Identity: device.Identity{ID: id}}
	for _, pid := range pids {
		o.Processes = append(o.Processes, device.Process{PID: pid, Readings: device.Readings{{Sensor: device.MemoryUsed, Value: float64(pid)}}})
	}
	return o
}

func TestDescribeKeepsTheLargestProcessesAndCountsTheRest(t *testing.T) {
	gpus := []health.Observation{gpuWith("GPU-0", 11, 99), gpuWith("GPU-1", 12, 13)}
	newResolver(t, Config{MaxProcesses: 2}).Describe(gpus)

	assert.Empty(t, gpus[0].Processes)
	assert.Equal(t, device.Omitted{OverLimit: 1, Unidentified: 1}, gpus[0].Omitted)
	require.Len(t, gpus[1].Processes, 2)
	largest := gpus[1].Processes[0]
	assert.Equal(t, []string{"train", "42"}, []string{largest.Name, largest.SlurmJobID})
	assert.Equal(t, device.Readings{{Sensor: device.MemoryUsed, Value: 13}}, largest.Readings)
}

func TestAnErrorIsAttributedOnlyIfItsOwnerIsCertain(t *testing.T) {
	for name, c := range map[string]struct {
		err   device.Error
		onGPU []int
		job   string
	}{
		"its pid is on the GPU":       {device.Error{PID: 13}, []int{11, 13}, "42"},
		"its pid was not read yet":    {device.Error{PID: 13}, []int{11}, "42"},
		"one job has the GPU":         {device.Error{}, []int{11, 12}, "41"},
		"two jobs share the GPU":      {device.Error{}, []int{11, 13}, ""},
		"a process is not identified": {device.Error{}, []int{11, 99}, ""},
		"it is from before the start": {device.Error{PID: 13, Replayed: true}, []int{13}, ""},
	} {
		r := newResolver(t, DefaultConfig())
		gpus := []health.Observation{gpuWith("GPU-0", c.onGPU...)}
		r.Describe(gpus)
		r.Attribute(&c.err, []*device.Snapshot{{Identity: gpus[0].Identity, Tenants: gpus[0].Tenants}})
		assert.Equal(t, c.job, c.err.SlurmJobID, name)
	}
}

func collectEvery(ctx context.Context, interval time.Duration) <-chan struct{} {
	collections := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(interval):
			case <-ctx.Done():
				return
			}
			select {
			case collections <- struct{}{}:
			case <-ctx.Done():
			}
		}
	}()
	return collections
}

func TestAllocationsFollowTheKubeletAndEndWhenItDoes(t *testing.T) {
	r := newResolver(t, DefaultConfig())
	kubelet := telemetrytest.NewKubelet(t, r.root.Path(defaultSocket))
	kubelet.Allocate(map[string][]string{"ml/trainer/main": {"GPU-0::1", "GPU-0::2"}, "ml/notebook/main": {"nvidia1/vgpu3"}})

	// The allocations are taken inside the callback, so that the next poll cannot change them meanwhile.
	type poll struct {
		err  error
		gpus []health.Observation
	}
	polls := make(chan poll)
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel()
	following.Go(func() {
		r.FollowKubelet(ctx, collectEvery(ctx, 10*time.Millisecond), telemetrytest.Timeout, func(err error) {
			gpus := []health.Observation{gpuWith("GPU-0"), {Identity: device.Identity{ID: "GPU-1", Node: "nvidia1"}}}
			r.Describe(gpus)
			select {
			case polls <- poll{err, gpus}:
			case <-ctx.Done():
			}
		})
	})

	p := <-polls
	require.NoError(t, p.err)
	assert.Equal(t, []device.Allocation{{Namespace: "ml", Pod: "trainer", Container: "main"}}, p.gpus[0].Allocations)
	assert.Equal(t, []device.Allocation{{Namespace: "ml", Pod: "notebook", Container: "main"}}, p.gpus[1].Allocations)

	kubelet.Stop()
	for p.err == nil {
		p = <-polls
	}
	require.ErrorContains(t, p.err, "workloads::kubelet::enabled")
	assert.Empty(t, p.gpus[0].Allocations)
}

func TestAMissingSocketIsAnErrorOnlyIfItWasConfigured(t *testing.T) {
	for socket, wantErrors := range map[string]int{"": 0, "/no/such/kubelet.sock": 7} {
		r := newResolver(t, Config{Kubelet: KubeletConfig{Enabled: true, Socket: socket}})
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 65*time.Second)
			defer cancel()
			errorCount := 0
			r.FollowKubelet(ctx, collectEvery(ctx, 10*time.Second), time.Second, func(err error) {
				assert.ErrorIs(t, err, fs.ErrNotExist)
				errorCount++
			})
			assert.Equal(t, wantErrors, errorCount)
		})
	}
}
