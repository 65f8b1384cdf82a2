// Package inventory knows which devices exist: how people name them, what is on
// the PCI bus, and when two backends report the same device.
package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Selector names devices in the configuration, the API and the command line. It is an
// id, a PCI address, a GPU's index, "all", or whole words of a model's name.
type Selector string

// AllGPUs is the word that NVIDIA_VISIBLE_DEVICES uses.
const AllGPUs Selector = "all"

var (
	gpuReference = regexp.MustCompile(`(?i)^(all|\d{1,4}|(GPU|MIG)-[\w-]+|([0-9a-f]{4}:|[0-9a-f]{8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.\d)$`)
	// A longer number is a model, such as 4090.
	gpuIndex = regexp.MustCompile(`^\d{1,2}$`)
)

// UnmarshalScalar accepts a number as well as text.
func (s *Selector) UnmarshalScalar(value confmap.ScalarValue) error {
	return validate.NumberOrText(value, (*string)(s))
}

// Validate implements the Collector's configuration check.
func (s Selector) Validate() error {
	if strings.TrimSpace(spacedWords(string(s))) == "" {
		return fmt.Errorf("%q names no device: give an id, a PCI address, or words of a model's name such as H100", string(s))
	}
	return nil
}

// ValidateGPU refuses a model's name, for settings in which a typing mistake must not pass as one.
func (s Selector) ValidateGPU() error {
	if !gpuReference.MatchString(string(s)) {
		return fmt.Errorf("%q names no GPU: give GPU-<uuid>, a PCI address such as 0000:1a:00.0, an index, or all", string(s))
	}
	return nil
}

// IsAll reports whether the selector means every GPU.
func (s Selector) IsAll() bool { return strings.EqualFold(s.text(), string(AllGPUs)) }

// Matches reports whether the selector names a device.
func (s Selector) Matches(identity *device.Identity) bool {
	switch text := s.text(); {
	case s.IsAll():
		return identity.Kind == device.KindGPU
	case s.identifies(identity):
		return true
	case identity.Kind == device.KindProcess, identity.Name == "", gpuIndex.MatchString(text):
		return false
	default:
		return strings.Contains(spacedWords(identity.Name), spacedWords(text))
	}
}

// Select returns the devices that the selector names, or an error if it is ambiguous. An id, address or
// index wins over a model's name. A model's name selects only GPUs, so that "AMD" cannot pass a check
// because of the processor. The start of one UUID also works, as in CUDA_VISIBLE_DEVICES.
func (s Selector) Select(snapshots []device.Snapshot) ([]*device.Snapshot, error) {
	var exact, others, abbreviated []*device.Snapshot
	onlyNVIDIA := gpuIndex.MatchString(s.text()) && slices.ContainsFunc(snapshots, func(d device.Snapshot) bool { return d.Backend == device.BackendCUDA })
	for i := range snapshots {
		switch snapshot := &snapshots[i]; {
		case onlyNVIDIA && snapshot.Backend != device.BackendCUDA:
		case s.identifies(&snapshot.Identity):
			exact = append(exact, snapshot)
		case snapshot.Kind == device.KindGPU && s.Matches(&snapshot.Identity):
			others = append(others, snapshot)
		case s.abbreviates(snapshot.ID):
			abbreviated = append(abbreviated, snapshot)
		}
	}
	switch {
	case len(exact) > 0:
		return exact, nil
	case len(others) > 0:
		return others, nil
	case len(abbreviated) > 1:
		return nil, fmt.Errorf("%d devices begin with %q", len(abbreviated), s.text())
	default:
		return abbreviated, nil
	}
}

// identifies reports whether the selector is the device's id, PCI address or index.
func (s Selector) identifies(identity *device.Identity) bool {
	hasOwnIndex := identity.Kind == device.KindGPU && identity.Index >= 0 && !identity.IndexTaken
	return identity.Is(s.text()) || (hasOwnIndex && s.text() == strconv.Itoa(identity.Index))
}

func (s Selector) text() string { return strings.TrimSpace(string(s)) }

func (s Selector) abbreviates(id string) bool {
	prefix := strings.ToUpper(s.text())
	isUUID := strings.HasPrefix(prefix, "GPU-") || strings.HasPrefix(prefix, "MIG-")
	return isUUID && strings.HasPrefix(strings.ToUpper(id), prefix)
}

// spacedWords puts a space on both sides of each word, so that A10 is not found in A100.
func spacedWords(text string) string {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), isSeparator), " ") + " "
}
