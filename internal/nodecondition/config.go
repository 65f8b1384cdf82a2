// Package nodecondition publishes whether a node's devices can run work, as the Kubernetes node condition DevicesHealthy.
package nodecondition

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Config is the node_condition section of the configuration.
type Config struct {
	// NodeName is the name of the Node object. If it is empty, the host's name is used.
	NodeName string `mapstructure:"node_name"`
	// ServiceAccountPath is the directory that holds the files token and ca.crt.
	ServiceAccountPath string `mapstructure:"service_account_path"`
}

// DefaultConfig returns the defaults, which suit a pod.
func DefaultConfig() Config {
	return Config{ServiceAccountPath: "/var/run/secrets/kubernetes.io/serviceaccount"}
}

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error {
	if c.NodeName != "" && len(validation.IsDNS1123Subdomain(c.NodeName)) > 0 {
		return fmt.Errorf("node_name is %q: give the name that kubectl get nodes shows", c.NodeName)
	}
	if c.ServiceAccountPath == "" {
		return errors.New("service_account_path is empty: give the directory that holds token and ca.crt")
	}
	return nil
}
