//go:build linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const (
	repository = "../.."
	binary     = repository + "/bin/otelcol-devicehealth"
)

// program is a process that a test started. It is killed when the test ends.
type program struct {
	*exec.Cmd
	tb     testing.TB
	log    string
	exited chan struct{}
}

func run(tb testing.TB, command *exec.Cmd) *program {
	tb.Helper()
	p := &program{Cmd: command, tb: tb, log: filepath.Join(tb.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	require.NoError(tb, err)
	defer log.Close()
	p.Stdout = log
	p.Stderr = log
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(tb, p.Start(), "run make build first")
	go func() {
		_ = p.Wait() // Tests read ProcessState.
		close(p.exited)
	}()
	tb.Cleanup(func() {
		select {
		case <-p.exited:
		default:
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL) // The process may have just exited.
			<-p.exited
		}
		if tb.Failed() {
			tb.Log(p.output())
		}
	})
	return p
}

func (p *program) output() string {
	content, err := os.ReadFile(p.log)
	require.NoError(p.tb, err)
	return string(content)
}

// end signals the program, and returns how long it took to exit.
func (p *program) end(signal syscall.Signal) time.Duration {
	p.tb.Helper()
	began := time.Now()
	require.NoError(p.tb, p.Process.Signal(signal))
	select {
	case <-p.exited:
	case <-time.After(telemetrytest.Timeout):
		p.tb.Fatal("the program did not exit")
	}
	return time.Since(began)
}

// otlpConfigFormat is a complete configuration, with %s for the OTLP endpoint.
const otlpConfigFormat = `
receivers:
  device_health: {collection_interval: 100ms, initial_delay: 0s, host_name: node-1, kernel_log: {enabled: false}}
exporters:
  otlp_grpc: {endpoint: "%s", tls: {insecure: true}, sending_queue: {num_consumers: 1}}
service:
  telemetry: {metrics: {level: none}}
  pipelines:
    metrics: {receivers: [device_health], exporters: [otlp_grpc]}
    logs: {receivers: [device_health], exporters: [otlp_grpc]}
`

// collector returns the command for a collector that sends to an endpoint. The layers of YAML override the default configuration.
func collector(endpoint string, layers ...string) *exec.Cmd {
	command := exec.Command(binary, "--config", "yaml:"+fmt.Sprintf(otlpConfigFormat, endpoint))
	for _, layer := range layers {
		command.Args = append(command.Args, "--config", "yaml:"+layer)
	}
	return command
}

func receiverWith(settings string) string { return "receivers: {device_health: " + settings + "}" }

type otlpConsumer interface {
	consumer.Metrics
	consumer.Logs
}

type metricsService struct {
	pmetricotlp.UnimplementedGRPCServer
	next consumer.Metrics
}

func (s *metricsService) Export(ctx context.Context, request pmetricotlp.ExportRequest) (pmetricotlp.ExportResponse, error) {
	return pmetricotlp.NewExportResponse(), s.next.ConsumeMetrics(ctx, request.Metrics())
}

type logsService struct {
	plogotlp.UnimplementedGRPCServer
	next consumer.Logs
}

func (s *logsService) Export(ctx context.Context, request plogotlp.ExportRequest) (plogotlp.ExportResponse, error) {
	return plogotlp.NewExportResponse(), s.next.ConsumeLogs(ctx, request.Logs())
}

// serveOTLP starts an OTLP server on loopback, and returns its address.
func serveOTLP(tb testing.TB, next otlpConsumer) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	serveOTLPOn(tb, listener, next)
	return listener.Addr().String()
}

func serveOTLPOn(tb testing.TB, listener net.Listener, next otlpConsumer) {
	server := grpc.NewServer()
	pmetricotlp.RegisterGRPCServer(server, &metricsService{next: next})
	plogotlp.RegisterGRPCServer(server, &logsService{next: next})
	go func() { _ = server.Serve(listener) }() // Serve returns when the server is stopped.
	tb.Cleanup(server.Stop)
}

// startCollector starts a collector and records what it sends.
func startCollector(tb testing.TB, layers ...string) (*program, *telemetrytest.Recorder) {
	tb.Helper()
	recorder := telemetrytest.NewRecorder(tb)
	return run(tb, collector(serveOTLP(tb, recorder), layers...)), recorder
}

func freeAddress(tb testing.TB) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	defer listener.Close()
	return listener.Addr().String()
}

func get(url string) (string, error) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return string(page), err
}
