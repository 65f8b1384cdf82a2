// Package client is a Go client for the local API of the Device Health receiver. A program can use it to read the
// health of the host's devices, and to register itself with the watchdog.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// SystemSocket is where a collector that runs as root on Linux listens by default.
const SystemSocket = "/run/devicehealth/api.sock"

// requestTimeout keeps a hung collector from blocking the workload that reports to it.
const requestTimeout = 10 * time.Second

// DefaultSocket returns where a collector started by the current user listens by default.
func DefaultSocket() string {
	if runtime.GOOS == "linux" && os.Geteuid() == 0 {
		return SystemSocket
	}
	// The shared temporary directory is not used, because another user could create the path first.
	dir := os.Getenv("XDG_RUNTIME_DIR")
	if dir == "" {
		dir, _ = os.UserCacheDir()
	}
	return filepath.Join(dir, "devicehealth", "api.sock")
}

// Client calls one collector. It is safe for concurrent use.
type Client struct {
	base string
	// query selects the owner of the targets, if that is another user.
	query string
	http  *http.Client
}

// New returns a client for the collector at a unix socket.
func New(socket string) *Client {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return dial(ctx, socket)
	}}
	return NewHTTP("http://localhost", &http.Client{Transport: transport, Timeout: requestTimeout})
}

// dial tries again while the socket's queue of new connections is full, which any user can cause for a moment.
func dial(ctx context.Context, socket string) (net.Conn, error) {
	// The transport does not cancel a dial when its request ends.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		if !errors.Is(err, syscall.EAGAIN) {
			return conn, err
		}
		time.Sleep(time.Millisecond)
	}
}

// NewHTTP returns a client for the collector at a URL. httpClient must add any credentials.
func NewHTTP(baseURL string, httpClient *http.Client) *Client {
	return &Client{base: strings.TrimSuffix(baseURL, "/") + "/v1/", http: httpClient}
}

// ForUser returns a client whose requests apply to the targets that the given user has registered. It shares the
// connections of c.
func (c *Client) ForUser(uid uint32) *Client {
	return &Client{base: c.base, query: fmt.Sprint("?user=", uid), http: c.http}
}

// Close closes idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Devices returns the latest snapshot of every device and watched process.
func (c *Client) Devices(ctx context.Context) ([]device.Snapshot, error) {
	result, err := c.Health(ctx)
	return result.Devices, err
}

// Health is like [Client.Devices], but also returns the state of the backends. Use it to distinguish a host with
// no GPU from a host whose GPUs cannot be read.
func (c *Client) Health(ctx context.Context) (Devices, error) {
	return call[Devices](ctx, c, http.MethodGet, "devices", &empty{})
}

// Targets returns the statistics of the watchdog and its targets.
func (c *Client) Targets(ctx context.Context) (Targets, error) {
	return call[Targets](ctx, c, http.MethodGet, "targets", &empty{})
}

// Register asks the watchdog to watch a job. Registering again with the same values changes nothing.
func (c *Client) Register(ctx context.Context, id string, registration Registration) error {
	_, err := call[empty](ctx, c, http.MethodPut, path("targets", id, ""), &registration)
	return err
}

// Heartbeat reports that a target is alive, and returns its circuit breaker. An [Error] with status 404 means that
// the collector no longer has the target: register it again.
func (c *Client) Heartbeat(ctx context.Context, id string, heartbeat Heartbeat) (watchdog.Breaker, error) {
	result, err := call[BreakerAnswer](ctx, c, http.MethodPost, path("targets", id, "/heartbeat"), &heartbeat)
	return result.Breaker, err
}

// Finish reports that a job has ended, with its exit status.
func (c *Client) Finish(ctx context.Context, id string, exitCode int) error {
	_, err := call[empty](ctx, c, http.MethodDelete, path("targets", id, ""), &Finish{ExitCode: exitCode})
	return err
}

// Trip blocks restarts of a target until it is reset.
func (c *Client) Trip(ctx context.Context, id, reason string) error {
	_, err := call[empty](ctx, c, http.MethodPost, path("targets", id, "/trip"), &Trip{Reason: reason})
	return err
}

// Reset closes a target's circuit breaker, and ends a permanent failure.
func (c *Client) Reset(ctx context.Context, id string) error {
	_, err := call[empty](ctx, c, http.MethodPost, path("targets", id, "/reset"), &empty{})
	return err
}

// Clear clears a device's latched faults. A fault that the readings still show is reported again.
func (c *Client) Clear(ctx context.Context, deviceID string) error {
	_, err := call[empty](ctx, c, http.MethodPost, path("devices", deviceID, "/clear"), &empty{})
	return err
}

// Pause makes the collector release the GPUs for the given duration, and returns when it has released them.
func (c *Client) Pause(ctx context.Context, duration time.Duration) error {
	_, err := call[empty](ctx, c, http.MethodPost, "pause", &Pause{For: Duration(duration)})
	return err
}

// Resume ends a pause.
func (c *Client) Resume(ctx context.Context) error {
	_, err := call[empty](ctx, c, http.MethodPost, "resume", &empty{})
	return err
}

type empty struct{}

// path also escapes dots, because the id ".." would otherwise mean the parent directory.
func path(collection, id, rest string) string {
	return collection + "/" + strings.ReplaceAll(url.PathEscape(id), ".", "%2E") + rest
}

func call[Result, Body any](ctx context.Context, c *Client, method, path string, body *Body) (result Result, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return result, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path+c.query, bytes.NewReader(encoded))
	if err != nil {
		return result, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		apiErr := &Error{Status: response.StatusCode, Message: response.Status}
		_ = decoder.Decode(apiErr) // If the body has no message, the status text stays as the message.
		return result, apiErr
	}
	if err := decoder.Decode(&result); err != nil {
		return result, fmt.Errorf("cannot read the collector's response: %w", err)
	}
	return result, nil
}
