package telemetrytest

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// Kubelet is a stand-in for the kubelet's pod-resources service.
type Kubelet struct {
	podresources.UnimplementedPodResourcesListerServer
	// Stop ends the service, and removes its socket.
	Stop func()

	mu   sync.Mutex
	pods []*podresources.PodResources
}

// NewKubelet serves on a unix socket until the test ends.
func NewKubelet(tb testing.TB, socket string) *Kubelet {
	tb.Helper()
	require.NoError(tb, os.MkdirAll(filepath.Dir(socket), 0o750))
	listener, err := net.Listen("unix", socket)
	require.NoError(tb, err)
	server := grpc.NewServer()
	k := &Kubelet{Stop: server.Stop}
	podresources.RegisterPodResourcesListerServer(server, k)
	go func() { _ = server.Serve(listener) }() // Serve returns when the server is stopped.
	tb.Cleanup(server.Stop)
	return k
}

// Allocate replaces all allocations. It maps "namespace/pod/container" to device ids.
func (k *Kubelet) Allocate(containers map[string][]string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pods = nil
	for name, ids := range containers {
		parts := strings.Split(name, "/")
		k.pods = append(k.pods, &podresources.PodResources{Namespace: parts[0], Name: parts[1], Containers: []*podresources.ContainerResources{
			{Name: parts[2], Devices: []*podresources.ContainerDevices{{ResourceName: "vendor.example/gpu", DeviceIds: ids}}},
		}})
	}
}

// List implements the service.
func (k *Kubelet) List(context.Context, *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return &podresources.ListPodResourcesResponse{PodResources: k.pods}, nil
}
