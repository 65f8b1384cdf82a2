// Package sdnotify is the extension sd_notify, which tells systemd when the collector has started and when it reloads.
// systemctl then waits for the result, and fails if the collector does. Package sdnotifyconverter enables the extension.
package sdnotify

import (
	"context"
	"net"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"
	"go.uber.org/zap"
)

// Name is the extension's name in a configuration.
const Name = "sd_notify"

const sendTimeout = 5 * time.Second

// Config is the extension's configuration.
type Config struct {
	// Socket is the value of NOTIFY_SOCKET.
	Socket string `mapstructure:"socket"`
}

// NewFactory returns the factory of the extension.
func NewFactory() extension.Factory {
	return extension.NewFactory(component.MustNewType(Name), func() component.Config { return &Config{} }, create, component.StabilityLevelAlpha)
}

func create(_ context.Context, settings extension.Settings, config component.Config) (extension.Extension, error) {
	return &notifier{socket: config.(*Config).Socket, logger: settings.Logger}, nil
}

// notifier implements the Collector's PipelineWatcher. It returns no error, because that would stop the collector.
type notifier struct {
	component.StartFunc
	component.ShutdownFunc
	socket string
	logger *zap.Logger
}

// Ready is called when every component has started.
func (n *notifier) Ready() error {
	n.notify("READY=1")
	return nil
}

// NotReady is called before a reload, and also before a shutdown. systemd ignores the message while it stops the service.
func (n *notifier) NotReady() error {
	n.notify("RELOADING=1")
	return nil
}

func (n *notifier) notify(state string) {
	if err := n.send(state); err != nil {
		n.logger.Warn("Cannot tell systemd the collector's state", zap.Error(err))
	}
}

func (n *notifier) send(state string) error {
	conn, err := net.Dial("unixgram", n.socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(sendTimeout)); err != nil {
		return err
	}
	_, err = conn.Write([]byte(state))
	return err
}
