package device

import (
	"math"
	"strconv"
	"strings"
	"time"
)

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
	BackendDRM
	BackendMetal
	BackendOpenCL // opencl
	BackendCPU
	// BackendKernelLog and BackendKubelet have no devices of their own: they give errors and allocations.
	BackendKernelLog
	BackendKubelet
)

// Identity is what does not change about a device while it is attached.
type Identity struct {
	// ID is stable across restarts and re-enumeration: "GPU-<uuid>" or "MIG-<uuid>"
	// for NVIDIA, else the PCI address, "cpu" for the host's processors, "process-<pid>" for a process.
	ID      string  `json:"id"`
	Kind    Kind    `json:"kind"`
	Backend Backend `json:"backend"`
	// Name is the model of a device, or the executable name of a process.
	Name       string `json:"name,omitempty"`
	Vendor     string `json:"vendor,omitempty"`
	Driver     string `json:"driver,omitempty"`
	PCIAddress string `json:"pci_address,omitempty"`
	// Index is the backend's present numbering, which a reboot may change, or -1.
	Index int `json:"index"`
	// Node is its name under /dev, such as "nvidia0", whose number is not the index.
	Node string `json:"node,omitempty"`
	// Parent is the id of the GPU that a MIG instance is part of.
	Parent string `json:"parent,omitempty"`
	// GPUInstance is the part of that GPU that it lies in.
	GPUInstance GPUInstance `json:"-"`
	// Integrated is true for a GPU that shares its package, and so its heat, with the processor.
	Integrated bool `json:"integrated,omitempty"`

	// The rest is a process's.
	PID     int       `json:"pid,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Owner
}

// GPUInstance is the driver's number for a part of a GPU in MIG mode, which one or more MIG devices lie in. Its zero value is none.
type GPUInstance struct {
	Number uint8
	Known  bool
}

// GPUInstanceOf takes a number that no instance can have, such as NVML's 0xFFFFFFFF, for none.
func GPUInstanceOf(number int64) GPUInstance {
	if number < 0 || number > math.MaxUint8 {
		return GPUInstance{}
	}
	return GPUInstance{Number: uint8(number), Known: true}
}

// Is reports whether people could mean this device by a name: its id, its PCI
// address, or an NVIDIA GPU's index, in either letter case.
func (i *Identity) Is(name string) bool {
	if strings.EqualFold(name, i.ID) {
		return true
	}
	if i.Backend == BackendCUDA && i.Index >= 0 && name == strconv.Itoa(i.Index) {
		return true
	}
	// nvidia-smi writes the domain with eight digits, and lspci leaves out one that is 0.
	address := i.PCIAddress
	return address != "" && (strings.EqualFold(name, address) || strings.EqualFold(name, "0000"+address) || strings.EqualFold("0000:"+name, address))
}
