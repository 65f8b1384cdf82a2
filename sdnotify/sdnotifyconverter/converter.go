// Package sdnotifyconverter adds the extension sd_notify to the configuration when systemd waits for its messages.
// The unit therefore works with any configuration, also with one that was kept from an older installation.
package sdnotifyconverter

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/sdnotify"
)

const socketEnvVar = "NOTIFY_SOCKET"

// NewFactory returns the factory of the converter. The collector's main function calls it once, before anything starts.
func NewFactory() confmap.ConverterFactory {
	// The Collector handles SIGHUP only when it has started. Until then, a request to reload would end the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)

	c := converter{socket: os.Getenv(socketEnvVar)}
	// Child processes, such as systemctl, would send their own state to the socket.
	_ = os.Unsetenv(socketEnvVar) // It fails only for an invalid name.
	return confmap.NewConverterFactory(func(confmap.ConverterSettings) confmap.Converter { return c })
}

type converter struct{ socket string }

// Convert implements [confmap.Converter].
func (c converter) Convert(_ context.Context, conf *confmap.Conf) error {
	if c.socket == "" {
		return nil
	}
	var config struct {
		Service struct {
			Extensions []string `mapstructure:"extensions"`
		} `mapstructure:"service"`
	}
	if err := conf.Unmarshal(&config, confmap.WithIgnoreUnused()); err != nil {
		return err
	}
	enabled := config.Service.Extensions
	if !slices.Contains(enabled, sdnotify.Name) {
		enabled = append(enabled, sdnotify.Name)
	}
	return conf.Merge(confmap.NewFromStringMap(map[string]any{
		"extensions::" + sdnotify.Name + "::socket": c.socket,
		"service::extensions":                       enabled,
	}))
}
