package monitor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"

	"go.opentelemetry.io/collector/confmap"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Filter is the devices section of the configuration.
type Filter struct {
	// Include, unless it is empty, is the only devices that are reported.
	Include []Pattern `mapstructure:"include"`
	Exclude []Pattern `mapstructure:"exclude"`
}

// Pattern is a device's id, PCI address or index, or some whole words of its model's name.
type Pattern string

// UnmarshalScalar takes a number as well as text.
func (p *Pattern) UnmarshalScalar(value confmap.ScalarValue) error {
	return validate.NumberOrText(value, (*string)(p))
}

// Validate implements the Collector's configuration check.
func (p Pattern) Validate() error {
	if words(string(p)) == words("") {
		return fmt.Errorf("%q names no device: give an id, a PCI address, or words of a model's name such as H100", string(p))
	}
	return nil
}

// Validate implements the Collector's configuration check.
func (f *Filter) Validate() error {
	if slices.ContainsFunc(f.Include, func(p Pattern) bool { return strings.HasPrefix(strings.ToUpper(string(p)), "MIG-") }) {
		return errors.New("include names a MIG instance, which is read with its GPU: include the GPU, and exclude its other instances")
	}
	return nil
}

// words puts a space on both sides of each word, so that A10 is not found in A100.
func words(text string) string {
	return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), " ") + " "
}

func (p Pattern) matches(identity *device.Identity) bool {
	text := strings.TrimSpace(string(p))
	isIndex := len(text) <= 2 && strings.Trim(text, "0123456789") == ""
	return identity.Is(text) || (!isIndex && strings.Contains(words(identity.Name), words(text)))
}

func anyMatches(patterns []Pattern, identity *device.Identity) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.matches(identity) })
}

// admits lets in a device that failed before it could say what it is: it may be one of those included.
func (f *Filter) admits(identity *device.Identity) bool {
	nameless := identity.Name == "" && identity.Kind == device.KindGPU
	return identity.Kind == device.KindProcess || (!anyMatches(f.Exclude, identity) &&
		(len(f.Include) == 0 || nameless || identity.Parent != "" || anyMatches(f.Include, identity)))
}

// unwanted holds the devices that the filter has kept out. Backends add to it without the monitor's lock.
type unwanted struct {
	mu   sync.Mutex
	byID map[string]device.Identity
}

// Wants reports whether a device is to be reported. The errors of one that is not are passed over too.
func (m *Monitor) Wants(identity *device.Identity) bool {
	wanted := m.settings.Filter.admits(identity)
	// Instances come and go, and errors never name them.
	if identity.Parent != "" {
		return wanted && !m.unwantedName(identity.Parent)
	}
	m.unwanted.mu.Lock()
	defer m.unwanted.mu.Unlock()
	if !wanted {
		m.unwanted.byID[identity.ID] = *identity
	} else if m.unwanted.byID[identity.ID].Backend == identity.Backend {
		// Its index may have changed. Another backend's word on the same id says nothing of that.
		delete(m.unwanted.byID, identity.ID)
	}
	return wanted
}

// unwantedName reports whether a name is that of a device that the filter keeps out.
func (m *Monitor) unwantedName(name string) bool {
	m.unwanted.mu.Lock()
	defer m.unwanted.mu.Unlock()
	for _, identity := range m.unwanted.byID {
		if identity.Is(name) {
			return true
		}
	}
	return anyMatches(m.settings.Filter.Exclude, &device.Identity{ID: name, PCIAddress: name, Index: -1})
}

// warnOfIdlePatterns is for when every backend has listed its devices: a pattern that matches none may be mistyped.
func (m *Monitor) warnOfIdlePatterns() {
	m.unwanted.mu.Lock()
	defer m.unwanted.mu.Unlock()
	all := slices.Collect(maps.Values(m.unwanted.byID))
	for _, s := range m.sources {
		for _, d := range s.devices {
			all = append(all, d.snapshot.Identity)
		}
	}
	for _, p := range m.settings.Filter.Include {
		if !slices.ContainsFunc(all, func(identity device.Identity) bool { return p.matches(&identity) }) {
			m.settings.Logger.Warn("An entry of devices::include matches no device on this host", zap.String("problem", string(p)))
		}
	}
}
