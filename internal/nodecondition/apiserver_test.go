package nodecondition

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestErrorsSayWhatToDo(t *testing.T) {
	responses := make(chan int, 1)
	listener := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "PATCH /api/v1/nodes/node-1/status Bearer secret", fmt.Sprint(r.Method, " ", r.URL.Path, " ", r.Header.Get("Authorization")))
		w.WriteHeader(<-responses)
	}))
	defer listener.Close()
	dir := t.TempDir()
	server := New(&Config{ServiceAccountPath: dir}, "Node-1", nil).server
	defer server.close()
	expect := func(want string) {
		_, err := server.patch(t.Context())
		assert.ErrorContains(t, err, want)
	}

	host, port, err := net.SplitHostPort(listener.Listener.Addr().String())
	require.NoError(t, err)
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	t.Setenv("KUBERNETES_SERVICE_PORT", "")
	expect("outside a pod")
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
	expect("mount a service account's token")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte("secret\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ca.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw}), 0o600))
	for status, want := range map[int]string{
		http.StatusForbidden: "can patch nodes/status", http.StatusUnauthorized: "service account exists", http.StatusNotFound: "node_name",
		http.StatusBadGateway: "API server runs", http.StatusOK: "not a node",
	} {
		responses <- status
		expect(want)
	}
}
