package device

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Kind is the type of device that a snapshot describes.
type Kind uint8

// The kinds of device.
const (
	KindGPU Kind = iota
	KindCPU
	KindProcess
	// KindSwitch is an NVSwitch, and KindPort is a port of an RDMA network card.
	KindSwitch
	KindPort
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
	// BackendKernelLog and BackendKubelet have no devices. They provide errors and allocations.
	BackendKernelLog
	BackendKubelet
	BackendNVSwitch // nvswitch
	BackendRDMA     // rdma
)

// Identity holds the properties of a device that do not change while it is attached.
type Identity struct {
	// ID is stable across restarts and re-enumeration. It is "GPU-<uuid>" or "MIG-<uuid>" for NVIDIA, the PCI address
	// for other GPUs and for switches, "rdma-<PCI address>-<port>" for a port, "cpu" for the host's
	// processors, and "process-<pid>" for a process.
	ID      string  `json:"id"`
	Kind    Kind    `json:"kind"`
	Backend Backend `json:"backend"`
	// Name is the model of a device, the name of a port such as "mlx5_0:1", or the executable name of a process.
	Name       string `json:"name,omitempty"`
	Vendor     string `json:"vendor,omitempty"`
	Driver     string `json:"driver,omitempty"`
	PCIAddress string `json:"pci_address,omitempty"`
	// Serial is the serial number of the board, and Firmware is the version of its firmware.
	Serial   string `json:"serial_number,omitempty"`
	Firmware string `json:"firmware_version,omitempty"`
	// Index is the backend's current number for the device, or -1 if it has none. A reboot may change it.
	Index int `json:"index"`
	// IndexTaken is true if an index selects only the NVIDIA GPUs of this host, and so not this GPU.
	IndexTaken bool `json:"index_taken,omitempty"`
	// Node is the device's name under /dev, such as "nvidia0". That number can differ from Index.
	Node string `json:"node,omitempty"`
	// Parent is the id of the GPU that a MIG instance is part of.
	Parent string `json:"parent,omitempty"`
	// GPUInstance is the GPU instance of the parent that contains this MIG device.
	GPUInstance GPUInstance `json:"-"`
	// MIGProfile is the profile of that GPU instance, such as "1g.10gb".
	MIGProfile string `json:"mig_profile,omitempty"`
	// Integrated is true for a GPU in the same package as the processor, which therefore shares its heat.
	Integrated bool `json:"integrated,omitempty"`

	// Model, LinkLayer and NearestGPU are set only for a port. Model is that of its card, and
	// NearestGPU is the PCI address of the GPU with the shortest PCIe path to that card.
	Model      string `json:"model,omitempty"`
	LinkLayer  string `json:"link_layer,omitempty"`
	NearestGPU string `json:"nearest_gpu,omitempty"`

	// The remaining fields are set only for a process.
	PID     int       `json:"pid,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Owner
}

// GPUInstance is the driver's number for a partition of a GPU in MIG mode. A partition contains one or more MIG
// devices. The zero value means no partition.
type GPUInstance struct {
	Number uint8
	Known  bool
}

// GPUInstanceOf converts a number from the driver. It returns the zero value for an invalid number, such as NVML's
// 0xFFFFFFFF.
func GPUInstanceOf(number int64) GPUInstance {
	if number < 0 || number > math.MaxUint8 {
		return GPUInstance{}
	}
	return GPUInstance{Number: uint8(number), Known: true}
}

// Is reports whether name is the device's id, its PCI address, its index as an NVIDIA GPU, or
// the name of a port or of the port's card. Letter case is ignored.
func (i *Identity) Is(name string) bool {
	if strings.EqualFold(name, i.ID) {
		return true
	}
	if i.Backend == BackendCUDA && i.Index >= 0 && name == strconv.Itoa(i.Index) {
		return true
	}
	if i.Kind == KindPort && i.Name != "" {
		card, _, _ := strings.Cut(i.Name, ":")
		if strings.EqualFold(name, i.Name) || strings.EqualFold(name, card) {
			return true
		}
	}
	// nvidia-smi writes the PCI domain with eight digits, and lspci omits a domain of 0.
	address := i.PCIAddress
	return address != "" && (strings.EqualFold(name, address) || strings.EqualFold(name, "0000"+address) || strings.EqualFold("0000:"+name, address))
}
