package device

import "time"

// Kind is the sort of thing that a snapshot describes.
type Kind uint8

// The kinds of device.
const (
	KindGPU Kind = iota
	KindCPU
	KindProcess
)

// Backend names the source of a device's readings.
type Backend uint8

// The backends.
const (
	BackendCUDA Backend = iota
	BackendCPU
	// BackendKernelLog has no devices of its own, and gives errors instead of readings.
	BackendKernelLog
)

// Identity is what does not change about a device while it is attached.
type Identity struct {
	// ID is stable across restarts and re-enumeration: "GPU-<uuid>" for an
	// NVIDIA GPU, "cpu" for the host's processors, "process-<pid>" for a process.
	ID      string  `json:"id"`
	Kind    Kind    `json:"kind"`
	Backend Backend `json:"backend"`
	// Name is the model of a device, or the executable name of a process.
	Name       string `json:"name,omitempty"`
	Vendor     string `json:"vendor,omitempty"`
	Driver     string `json:"driver,omitempty"`
	PCIAddress string `json:"pci_address,omitempty"`
	// Index is the backend's present numbering, which a reboot may change.
	Index int `json:"index"`

	// PID and Started identify a process.
	PID     int       `json:"pid,omitempty"`
	Started time.Time `json:"started,omitzero"`
}
