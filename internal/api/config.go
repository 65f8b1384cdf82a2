package api

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/confignet"
	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

const (
	maxBodySize = 64 << 10
	// maxSocketPath is the longest socket path that every supported system allows.
	maxSocketPath = 103
)

// Config is the api section of the configuration.
type Config struct {
	Server confighttp.ServerConfig `mapstructure:",squash"`
	// Optional lets the collector run without the API if it cannot listen on the endpoint.
	Optional bool `mapstructure:"optional"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	server := confighttp.NewDefaultServerConfig()
	server.NetAddr = confignet.AddrConfig{Endpoint: client.DefaultSocket(), Transport: confignet.TransportTypeUnix}
	server.MaxRequestBodySize = maxBodySize
	server.ReadHeaderTimeout = 5 * time.Second
	server.ReadTimeout = 10 * time.Second
	return Config{Server: server}
}

// Unmarshal selects TCP for a host:port endpoint, unless transport is set.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	// The server's settings reject unknown keys, so optional is read and removed first.
	if value := conf.Get("optional"); value != nil {
		optional, isBool := value.(bool)
		if !isBool {
			return fmt.Errorf("optional is %v: give true or false", value)
		}
		c.Optional = optional
	}
	conf.Delete("optional")
	if err := conf.Unmarshal(&c.Server); err != nil {
		return err
	}
	address := &c.Server.NetAddr
	address.Endpoint = strings.TrimPrefix(address.Endpoint, "unix://")
	if address.Endpoint == "" && c.onSocket() {
		// An unset environment variable expands to an empty endpoint.
		address.Endpoint = client.DefaultSocket()
	}
	if _, _, err := net.SplitHostPort(address.Endpoint); err == nil && !conf.IsSet("transport") && !strings.ContainsAny(address.Endpoint, `/\`) {
		address.Transport = confignet.TransportTypeTCP
	}
	return nil
}

func (c *Config) onSocket() bool { return c.Server.NetAddr.Transport == confignet.TransportTypeUnix }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error {
	switch address := c.Server.NetAddr; {
	case !c.onSocket() && !strings.HasPrefix(string(address.Transport), "tcp"):
		return fmt.Errorf("transport is %q: give unix or tcp", address.Transport)
	case !c.onSocket() && !c.Server.Auth.HasValue():
		return errors.New("on TCP anyone who connects could control the watchdog: give auth an authenticator, or use a unix socket")
	case c.onSocket() && !hasPeerCredentials:
		return errors.New("this operating system cannot identify the user of a unix socket: use tcp with auth")
	case c.onSocket() && c.Server.TLS.HasValue():
		return errors.New("tls is not used on a unix socket, where the uid identifies the caller: remove tls")
	case c.onSocket() && len(address.Endpoint) > maxSocketPath:
		return fmt.Errorf("endpoint is %q: give a socket path of at most %d bytes", address.Endpoint, maxSocketPath)
	}
	return nil
}
