// Package configcheck finds the lines that make the collector refuse a configuration.
package configcheck

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
)

const (
	collectorName = "otelcol-devicehealth"
	// maxFindings is for each file. One paste can damage every line.
	maxFindings = 10
)

// ErrNoCollector means that the files are valid YAML, and that their settings could not be checked.
var ErrNoCollector = errors.New(collectorName + " is neither beside this program nor on PATH")

// Arguments has the values of the collector's flags of these names.
type Arguments struct{ Config, Set, FeatureGates []string }

// Check returns likely mistakes, each with its file and line, and an error if the collector refuses the configuration.
// The collector itself decides, so that a configuration that works is never refused.
func Check(ctx context.Context, arguments Arguments) (mistakes []string, err error) {
	var invalid []error
	for _, location := range arguments.Config {
		// The collector's other sources have no lines to name.
		if strings.HasPrefix(location, "yaml:") || strings.HasPrefix(location, "env:") {
			continue
		}
		found, err := checkFile(strings.TrimPrefix(location, "file:"))
		mistakes = append(mistakes, found...)
		invalid = append(invalid, err)
	}
	if err := errors.Join(invalid...); err != nil {
		return mistakes, err
	}
	return mistakes, validate(ctx, arguments)
}

// checkFile returns an error only for what the collector also refuses: it parses a file with the same library.
func checkFile(path string) (mistakes []string, err error) {
	// A pipe can be read only once, which is left to the collector.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	content, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	findings := findMistakes(string(content))
	for _, f := range findings[:min(len(findings), maxFindings)] {
		mistakes = append(mistakes, fmt.Sprintf("%s, line %d: %s", path, f.line, f.message))
	}
	if more := len(findings) - maxFindings; more > 0 {
		mistakes = append(mistakes, fmt.Sprintf("%s: and %d more lines", path, more))
	}
	var sections map[string]yaml.Node
	if err := yaml.Unmarshal(content, &sections); err != nil {
		return mistakes, fmt.Errorf("%s is not a YAML file with keys and values: %w", path, err)
	}
	return mistakes, nil
}

func validate(ctx context.Context, arguments Arguments) error {
	collector, err := host.FindProgram(collectorName)
	if err != nil {
		return ErrNoCollector
	}
	// Whether actions are allowed is not a setting of the file.
	args := []string{"validate", "--feature-gates=" + command.Gate.ID()}
	for flag, values := range map[string][]string{"--config": arguments.Config, "--set": arguments.Set, "--feature-gates": arguments.FeatureGates} {
		for _, value := range values {
			args = append(args, flag, value)
		}
	}
	validation := exec.CommandContext(ctx, collector, args...)
	validation.Stdin = os.Stdin
	output, err := validation.CombinedOutput()
	if len(output) > 0 && err != nil {
		return fmt.Errorf("the collector refuses the configuration: %s", strings.TrimPrefix(string(output), "Error: "))
	}
	if err != nil {
		return fmt.Errorf("cannot run %s: %w", collector, err)
	}
	return nil
}
