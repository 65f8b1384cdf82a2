package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

const (
	usualSocket = "var/lib/kubelet/pod-resources/kubelet.sock"
	// minPoll spares the kubelet, which limits the rate of all its callers together.
	minPoll = 250 * time.Millisecond
	// maxAnswer is as much as the kubelet's own client takes: the list is of every pod on the node.
	maxAnswer = 16 << 20
)

// allocations is by the names that device plugins give, in lower case.
type allocations map[string][]device.Allocation

// of never goes by the index, which is not the number in a device node's name.
func (a *allocations) of(identity *device.Identity) []device.Allocation {
	if a == nil || len(*a) == 0 || identity.Kind != device.KindGPU {
		return nil
	}
	for _, name := range [...]string{identity.ID, identity.PCIAddress, identity.Node} {
		if found := (*a)[strings.ToLower(name)]; name != "" && found != nil {
			return found
		}
	}
	return nil
}

// deviceName takes off what marks one share of a device: NVIDIA's "GPU-uuid::3", GKE's "nvidia0/vgpu3" and Intel's "card0-3".
func deviceName(id string) string {
	id, _, _ = strings.Cut(strings.ToLower(id), "::")
	id, _, _ = strings.Cut(id, "/vgpu")
	if strings.HasPrefix(id, "card") {
		id, _, _ = strings.Cut(id, "-")
	}
	return id
}

func index(pods []*podresources.PodResources) *allocations {
	all := allocations{}
	for _, pod := range pods {
		for _, container := range pod.GetContainers() {
			to := device.Allocation{Namespace: pod.GetNamespace(), Pod: pod.GetName(), Container: container.GetName()}
			for _, resource := range container.GetDevices() {
				for _, id := range resource.GetDeviceIds() {
					if name := deviceName(id); !slices.Contains(all[name], to) {
						all[name] = append(all[name], to)
					}
				}
			}
		}
	}
	return &all
}

// FollowKubelet asks for the allocations at once and whenever that is due, until the context ends, and says how each attempt went.
func (t *Tenants) FollowKubelet(ctx context.Context, due <-chan struct{}, timeout time.Duration, report func(backend.Presence, backend.Outage)) {
	if !t.config.Kubelet.Enabled {
		return
	}
	k := kubelet{socket: cmp.Or(strings.TrimPrefix(t.config.Kubelet.Socket, "unix://"), t.root.Path(usualSocket))}
	defer k.close()
	expected := t.config.Kubelet.Socket != ""
	for {
		askedAt := time.Now()
		pods, err := k.list(ctx, timeout)
		// Allocations that cannot be confirmed are left out, since the device may be another pod's by now.
		t.allocations.Store(index(pods))
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			expected = true
			report(backend.Up, backend.Outage{})
		case expected || !errors.Is(err, fs.ErrNotExist):
			detail := fmt.Sprintf("the kubelet cannot say which pods have the GPUs (%v): give the collector access to its socket, or set workloads::kubelet::enabled to false", err)
			report(backend.Down, backend.Outage{Reason: device.ReasonAccessLost, Detail: detail})
		}
		for again := false; !again; again = time.Since(askedAt) >= minPoll {
			select {
			case <-due:
			case <-ctx.Done():
				return
			}
		}
	}
}

// kubelet is a connection that is made anew after a failure, since gRPC's own retries back off for minutes.
type kubelet struct {
	socket     string
	connection *grpc.ClientConn
}

func (k *kubelet) list(ctx context.Context, timeout time.Duration) (_ []*podresources.PodResources, err error) {
	if k.connection == nil {
		if _, err := os.Stat(k.socket); err != nil {
			return nil, err
		}
		// A path in the target would be read as a URL.
		dial := func(ctx context.Context, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "unix", k.socket)
		}
		k.connection, err = grpc.NewClient("passthrough:///kubelet", grpc.WithContextDialer(dial),
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswer)))
		if err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := podresources.NewPodResourcesListerClient(k.connection).List(ctx, &podresources.ListPodResourcesRequest{})
	if err != nil {
		k.close()
	}
	return answer.GetPodResources(), err
}

func (k *kubelet) close() {
	if k.connection != nil {
		_ = k.connection.Close() // It fails only when closed twice.
		k.connection = nil
	}
}
