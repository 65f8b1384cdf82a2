// Package client is a Go client of the Device Health receiver's local API. It
// gives a program the health of its host's devices, and lets it be watched.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// SystemSocket is where a collector that runs as root on Linux listens by default.
const SystemSocket = "/run/devicehealth/api.sock"

// DefaultSocket is where a collector that this user starts listens by default.
func DefaultSocket() string {
	if runtime.GOOS == "linux" && os.Geteuid() == 0 {
		return SystemSocket
	}
	// The shared temporary directory would let another user get there first.
	dir := os.Getenv("XDG_RUNTIME_DIR")
	if dir == "" {
		dir, _ = os.UserCacheDir()
	}
	return filepath.Join(dir, "devicehealth", "api.sock")
}

// Client calls one collector. It is safe for concurrent use.
type Client struct {
	base string
	// query names the owner of the targets, if they are another user's.
	query string
	http  *http.Client
}

// New returns a client of a unix socket.
func New(socket string) *Client {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, "unix", socket)
	}}
	// A stuck collector must not hold up the work that reports to it for ever.
	return NewHTTP("http://localhost", &http.Client{Transport: transport, Timeout: 10 * time.Second})
}

// NewHTTP returns a client of a URL, through an HTTP client that adds the credentials.
func NewHTTP(baseURL string, httpClient *http.Client) *Client {
	return &Client{base: strings.TrimSuffix(baseURL, "/") + "/v1/", http: httpClient}
}

// ForUser returns a client that feeds and controls the targets that a user has
// registered. It shares this one's connections.
func (c *Client) ForUser(uid uint32) *Client {
	return &Client{base: c.base, query: fmt.Sprint("?user=", uid), http: c.http}
}

// Close closes the connections that are kept for later calls.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Devices returns the latest snapshot of every device and watched process.
func (c *Client) Devices(ctx context.Context) ([]device.Snapshot, error) {
	answer, err := c.Health(ctx)
	return answer.Devices, err
}

// Health is [Client.Devices] with the state of the backends, which tells a host
// that has no GPU from one whose GPUs cannot be seen.
func (c *Client) Health(ctx context.Context) (Devices, error) {
	return call[Devices](ctx, c, http.MethodGet, "devices", &nothing{})
}

// Targets describes the watchdog and its targets.
func (c *Client) Targets(ctx context.Context) (Targets, error) {
	return call[Targets](ctx, c, http.MethodGet, "targets", &nothing{})
}

// Register has a job watched. Asking for the same again changes nothing.
func (c *Client) Register(ctx context.Context, id string, registration Registration) error {
	_, err := call[nothing](ctx, c, http.MethodPut, path("targets", id, ""), &registration)
	return err
}

// Heartbeat feeds a target, and returns its circuit breaker. An [Error] with
// status 404 means that the collector has forgotten it: register it again.
func (c *Client) Heartbeat(ctx context.Context, id string, heartbeat Heartbeat) (watchdog.Breaker, error) {
	answer, err := call[BreakerAnswer](ctx, c, http.MethodPost, path("targets", id, "/heartbeat"), &heartbeat)
	return answer.Breaker, err
}

// Finish says that a job has ended, with its exit status.
func (c *Client) Finish(ctx context.Context, id string, exitCode int) error {
	_, err := call[nothing](ctx, c, http.MethodDelete, path("targets", id, ""), &Finish{ExitCode: exitCode})
	return err
}

// Trip holds a target's restarts back until it is reset.
func (c *Client) Trip(ctx context.Context, id, reason string) error {
	_, err := call[nothing](ctx, c, http.MethodPost, path("targets", id, "/trip"), &Trip{Reason: reason})
	return err
}

// Reset closes a target's circuit breaker, and ends a permanent failure.
func (c *Client) Reset(ctx context.Context, id string) error {
	_, err := call[nothing](ctx, c, http.MethodPost, path("targets", id, "/reset"), &nothing{})
	return err
}

// Clear ends a device's latched faults. What a read still shows comes back.
func (c *Client) Clear(ctx context.Context, deviceID string) error {
	_, err := call[nothing](ctx, c, http.MethodPost, path("devices", deviceID, "/clear"), &nothing{})
	return err
}

// Pause returns once the collector has let go of the GPUs.
func (c *Client) Pause(ctx context.Context, lasts time.Duration) error {
	_, err := call[nothing](ctx, c, http.MethodPost, "pause", &Pause{For: Duration(lasts)})
	return err
}

// Resume ends a pause.
func (c *Client) Resume(ctx context.Context) error {
	_, err := call[nothing](ctx, c, http.MethodPost, "resume", &nothing{})
	return err
}

type nothing struct{}

// path also escapes dots, since an id of two would otherwise be the parent directory.
func path(collection, id, rest string) string {
	return collection + "/" + strings.ReplaceAll(url.PathEscape(id), ".", "%2E") + rest
}

func call[Answer, Body any](ctx context.Context, c *Client, method, path string, body *Body) (answer Answer, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path+c.query, bytes.NewReader(encoded))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := &Error{Status: response.StatusCode, Message: response.Status}
		_ = decoder.Decode(refusal) // Without a message of its own, the status is one.
		return answer, refusal
	}
	if err := decoder.Decode(&answer); err != nil {
		return answer, fmt.Errorf("the collector's answer cannot be read: %w", err)
	}
	return answer, nil
}
