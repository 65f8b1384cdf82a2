package nodecondition

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

const requestTimeout = 10 * time.Second

// nodeStatus is the part of a Node object that is read and patched.
type nodeStatus struct {
	Status struct {
		Conditions []condition `json:"conditions,omitempty"`
	} `json:"status"`
}

// apiServer patches the status of one node.
type apiServer struct {
	node string
	// credentials is [Config.ServiceAccountPath].
	credentials string
	// client is nil until its files could be read.
	client *rest.RESTClient
}

// patch merges conditions into the node's, by their type, and returns the node's DevicesHealthy condition, which is
// zero if it has none. A patch with no conditions changes nothing, so the role needs no right to read nodes.
func (s *apiServer) patch(ctx context.Context, conditions ...condition) (condition, error) {
	if err := s.connect(); err != nil {
		return condition{}, err
	}
	var node nodeStatus
	node.Status.Conditions = conditions
	body, err := json.Marshal(node)
	if err != nil {
		return condition{}, err
	}
	// client-go would also log some of the errors that it returns, each time and in another format.
	quiet := logr.NewContext(ctx, logr.Discard())
	result := s.client.Patch(types.StrategicMergePatchType).Resource("nodes").Name(s.node).SubResource("status").
		Timeout(requestTimeout).Body(body).Do(quiet)
	if err := result.Error(); err != nil {
		return condition{}, fmt.Errorf("%w: %s", err, fixFor(err))
	}
	body, _ = result.Raw() // Its error was checked above.
	var patched nodeStatus
	if err := json.Unmarshal(body, &patched); err != nil {
		return condition{}, fmt.Errorf("the API server's response is not a node: %w", err)
	}
	for _, c := range patched.Status.Conditions {
		if c.Type == conditionType {
			return c, nil
		}
	}
	return condition{}, nil
}

func (s *apiServer) connect() (err error) {
	if s.client != nil {
		return nil
	}
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return errors.New("the API server's address is not known: outside a pod, set KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT")
	}
	// The scheme has only the type of an error response.
	version, scheme := schema.GroupVersion{Version: "v1"}, runtime.NewScheme()
	scheme.AddUnversionedTypes(version, &metav1.Status{})
	s.client, err = rest.RESTClientFor(&rest.Config{
		Host: "https://" + net.JoinHostPort(host, port), APIPath: "/api", UserAgent: "devicehealth",
		// The kubelet replaces the token before it expires, and client-go reads the file again.
		BearerTokenFile: filepath.Join(s.credentials, "token"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(s.credentials, "ca.crt")},
		ContentConfig:   rest.ContentConfig{GroupVersion: &version, NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()},
	})
	if err != nil {
		return fmt.Errorf("%w: mount a service account's token, as the chart does with nodeCondition.enabled", err)
	}
	return nil
}

func (s *apiServer) close() {
	if s.client != nil {
		utilnet.CloseIdleConnectionsFor(s.client.Client.Transport)
	}
}

func fixFor(err error) string {
	switch {
	case apierrors.IsForbidden(err):
		return "give the service account a ClusterRole that can patch nodes/status"
	case apierrors.IsUnauthorized(err):
		return "check that the service account exists, and then restart the pod"
	case apierrors.IsNotFound(err):
		return "set node_condition::node_name to the name that kubectl get nodes shows"
	default:
		return "check that the API server runs, and that the network allows the collector to reach it"
	}
}
