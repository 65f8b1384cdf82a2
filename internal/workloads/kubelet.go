package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	defaultSocket = "var/lib/kubelet/pod-resources/kubelet.sock"
	// minPollInterval protects the kubelet, which has one rate limit for all its callers.
	minPollInterval = 250 * time.Millisecond
	// maxAnswer is the limit of the kubelet's own client. The answer lists every pod on the node.
	maxAnswer = 16 << 20
)

// allocations maps the device names that device plugins use, in lower case, to containers.
type allocations map[string][]device.Allocation

// of never uses the index, which can differ from the number in the device file's name.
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

// deviceName removes the suffix that marks one share of a device: NVIDIA's "GPU-uuid::3", GKE's "nvidia0/vgpu3" and Intel's "card0-3".
func deviceName(id string) string {
	id, _, _ = strings.Cut(strings.ToLower(id), "::")
	id, _, _ = strings.Cut(id, "/vgpu")
	if strings.HasPrefix(id, "card") {
		id, _, _ = strings.Cut(id, "-")
	}
	return id
}

// claimedDevices has, for each driver of dynamic resource allocation, the pattern of its devices' names, and what
// a device plugin would call such a device. NVIDIA's names for MIG instances, which have no id in them, match nothing.
var claimedDevices = map[string]struct {
	pattern  *regexp.Regexp
	template string
}{
	"gpu.nvidia.com": {regexp.MustCompile(`^gpu-(\d+)$`), "nvidia$1"},
	// The second number is that of the render node.
	"gpu.amd.com": {regexp.MustCompile(`^gpu-(\d+)-\d+$`), "card$1"},
	// The PCI address is followed by the id of the model.
	"gpu.intel.com": {regexp.MustCompile(`^(\w+)-(\w\w)-(\w\w)-(\d)-0x\w+$`), "$1:$2:$3.$4"},
}

// deviceNames lists a container's devices, from device plugins and from claims.
func deviceNames(container *podresources.ContainerResources) (names []string) {
	for _, resource := range container.GetDevices() {
		for _, id := range resource.GetDeviceIds() {
			names = append(names, deviceName(id))
		}
	}
	for _, claim := range container.GetDynamicResources() {
		for _, resource := range claim.GetClaimResources() {
			if naming, known := claimedDevices[resource.GetDriverName()]; known && naming.pattern.MatchString(resource.GetDeviceName()) {
				names = append(names, naming.pattern.ReplaceAllString(resource.GetDeviceName(), naming.template))
			}
		}
	}
	return names
}

func indexByDevice(pods []*podresources.PodResources) *allocations {
	all := allocations{}
	for _, pod := range pods {
		for _, container := range pod.GetContainers() {
			to := device.Allocation{Namespace: pod.GetNamespace(), Pod: pod.GetName(), Container: container.GetName()}
			for _, name := range deviceNames(container) {
				if !slices.Contains(all[name], to) {
					all[name] = append(all[name], to)
				}
			}
		}
	}
	return &all
}

// FollowKubelet asks for the allocations at once and at each collection, until the context ends, and passes each result
// to report. It reports nothing while the default socket does not exist, as on a host without Kubernetes.
func (r *Resolver) FollowKubelet(ctx context.Context, collections <-chan struct{}, timeout time.Duration, report func(error)) {
	if !r.config.Kubelet.Enabled {
		return
	}
	k := kubelet{socket: cmp.Or(strings.TrimPrefix(r.config.Kubelet.Socket, "unix://"), r.root.Path(defaultSocket))}
	defer k.close()
	expected := r.config.Kubelet.Socket != ""
	for {
		askedAt := time.Now()
		pods, err := k.list(ctx, timeout)
		// After an error there are no allocations, because a device may belong to another pod by now.
		r.allocations.Store(indexByDevice(pods))
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			expected = true
			report(nil)
		case expected || !errors.Is(err, fs.ErrNotExist):
			report(fmt.Errorf("the kubelet cannot be asked which pods have the GPUs (%w): give the collector access to its socket, or set workloads::kubelet::enabled to false", err))
		}
		if !awaitCollection(ctx, collections, askedAt.Add(minPollInterval)) {
			return
		}
	}
}

// awaitCollection returns false if the context ends first. A timer of its own would wake the process a second time in each interval.
func awaitCollection(ctx context.Context, collections <-chan struct{}, notBefore time.Time) bool {
	for {
		select {
		case <-collections:
			if !time.Now().Before(notBefore) {
				return true
			}
		case <-ctx.Done():
			return false
		}
	}
}

// kubelet is a connection that is created again after a failure, because gRPC's own retries back off for minutes.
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
