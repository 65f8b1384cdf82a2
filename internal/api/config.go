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
	// maxSocketPath is the least that a system allows.
	maxSocketPath = 103
)

// Config is the api section of the configuration.
type Config struct {
	Server confighttp.ServerConfig `mapstructure:",squash"`
	// Optional lets the collector run without the API if the endpoint cannot be had.
	Optional bool `mapstructure:"optional"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	server := confighttp.NewDefaultServerConfig()
	server.NetAddr = confignet.AddrConfig{Endpoint: client.DefaultSocket(), Transport: confignet.TransportTypeUnix}
	server.MaxRequestBodySize, server.ReadHeaderTimeout, server.ReadTimeout = maxBodySize, 5*time.Second, 10*time.Second
	return Config{Server: server}
}

// Unmarshal takes an endpoint of host and port for TCP, unless transport says otherwise.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	// The server's settings refuse a key that is not theirs.
	if value := conf.Get("optional"); value != nil {
		var isBool bool
		if c.Optional, isBool = value.(bool); !isBool {
			return fmt.Errorf("optional is %v: give true or false", value)
		}
	}
	conf.Delete("optional")
	if err := conf.Unmarshal(&c.Server); err != nil {
		return err
	}
	address := &c.Server.NetAddr
	address.Endpoint = strings.TrimPrefix(address.Endpoint, "unix://")
	if address.Endpoint == "" && c.onSocket() {
		// That is what an environment variable that is not set leaves.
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
	case c.onSocket() && !knowsPeers:
		return errors.New("this system does not tell who is at the other end of a unix socket: use tcp, with auth")
	case c.onSocket() && c.Server.TLS.HasValue():
		return errors.New("a unix socket knows its peer already: remove tls")
	case c.onSocket() && len(address.Endpoint) > maxSocketPath:
		return fmt.Errorf("endpoint is %q: give a socket's path of at most %d bytes", address.Endpoint, maxSocketPath)
	}
	return nil
}
