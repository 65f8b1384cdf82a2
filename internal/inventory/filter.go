package inventory

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// FilterConfig is the devices section of the configuration.
type FilterConfig struct {
	// Include lists the only devices to report, unless it is empty.
	Include []Selector `mapstructure:"include"`
	Exclude []Selector `mapstructure:"exclude"`
}

// Validate implements the Collector's configuration check.
func (c *FilterConfig) Validate() error {
	if slices.ContainsFunc(c.Include, func(s Selector) bool { return strings.HasPrefix(strings.ToUpper(s.text()), "MIG-") }) {
		return errors.New("include names a MIG instance, which is read with its GPU: include the GPU, and exclude its other instances")
	}
	return nil
}

func (c *FilterConfig) admits(identity *device.Identity) bool {
	switch {
	case identity.Kind == device.KindProcess:
		return true
	case anyMatches(c.Exclude, identity):
		return false
	case identity.Kind == device.KindGPU && identity.Name == "":
		// It failed before it gave its name, and may be one of the included devices.
		return true
	default:
		return len(c.Include) == 0 || identity.Parent != "" || anyMatches(c.Include, identity)
	}
}

func anyMatches(selectors []Selector, identity *device.Identity) bool {
	return slices.ContainsFunc(selectors, func(s Selector) bool { return s.Matches(identity) })
}

// Filter decides which devices are reported. It remembers the devices that it has left out, so that
// their errors and MIG instances are left out too. It is safe for concurrent use. A nil Filter wants everything.
type Filter struct {
	config FilterConfig

	mu       sync.Mutex
	excluded map[string]device.Identity
}

// NewFilter returns a filter that has not seen a device yet.
func NewFilter(config FilterConfig) *Filter {
	return &Filter{config: config, excluded: map[string]device.Identity{}}
}

// Wants reports whether a device is to be reported.
func (f *Filter) Wants(identity *device.Identity) bool {
	if f == nil {
		return true
	}
	wanted := f.config.admits(identity)
	// MIG instances are not remembered: they come and go, and errors never name them.
	if identity.Parent != "" {
		return wanted && !f.Excludes(identity.Parent)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !wanted {
		f.excluded[identity.ID] = *identity
	} else if f.excluded[identity.ID].Backend == identity.Backend {
		// Its index may have changed. Only the backend that excluded it can know that.
		delete(f.excluded, identity.ID)
	}
	return wanted
}

// Excludes reports whether an id or a PCI address belongs to a device that is left out.
func (f *Filter) Excludes(name string) bool {
	if f == nil {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, identity := range f.excluded {
		if identity.Is(name) {
			return true
		}
	}
	named := &device.Identity{ID: name, PCIAddress: name, Index: -1}
	return slices.ContainsFunc(f.config.Exclude, func(s Selector) bool { return named.Is(s.text()) })
}

// UnmatchedIncludes returns the entries of include that match no device, whether reported or left out.
func (f *Filter) UnmatchedIncludes(reported []device.Identity) []Selector {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	all := slices.AppendSeq(slices.Clone(reported), maps.Values(f.excluded))
	return slices.DeleteFunc(slices.Clone(f.config.Include), func(s Selector) bool {
		return slices.ContainsFunc(all, func(identity device.Identity) bool { return s.Matches(&identity) })
	})
}
