package smi

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

// Device is a GPU or a MIG instance, as the receiver should report it.
type Device struct {
	// ID is the UUID. Label is a human-readable name, such as "GPU 0 MIG 1".
	ID, Label string
	// Index and GPU identify the GPU. For a MIG instance they identify its parent.
	Index int
	GPU   *GPU
	// Readings also includes the memory of each process.
	Readings map[string]float64
}

// IsInstance reports whether it is a MIG instance.
func (d *Device) IsInstance() bool { return d.ID != d.GPU.UUID() }

// Listing has the UUIDs of MIG instances, which only nvidia-smi -L prints.
type Listing map[slot]string

type slot struct{ gpu, index string }

var listingLine = regexp.MustCompile(`(?m)^\s*(GPU|MIG) .*?(\d+): .*\(UUID: (\S+)\)`)

// ParseListing reads the output of nvidia-smi -L.
func ParseListing(output []byte) Listing {
	listing := Listing{}
	gpu := ""
	for _, line := range listingLine.FindAllStringSubmatch(string(output), -1) {
		kind := line[1]
		index := line[2]
		id := line[3]
		if kind == "GPU" {
			gpu = id
		} else {
			listing[slot{gpu, index}] = id
		}
	}
	return listing
}

// Devices returns each GPU, followed by its instances.
func (l *Log) Devices(listing Listing) (devices []Device) {
	for index := range l.GPUs {
		gpu := &l.GPUs[index]
		parent := Device{ID: gpu.UUID(), Label: "GPU " + strconv.Itoa(index), Index: index, GPU: gpu, Readings: gpu.Readings()}
		devices = append(devices, parent)
		children := map[string]Device{}
		for _, instance := range gpu.Instances {
			child := Device{Label: parent.Label + " MIG " + instance["index"], Index: index, GPU: gpu, Readings: instance.Readings()}
			child.ID = cmp.Or(listing[slot{parent.ID, instance["index"]}], child.Label)
			devices = append(devices, child)
			children[placement(instance)] = child
		}
		for _, process := range gpu.Processes {
			owner, onInstance := children[placement(process)]
			if !onInstance {
				owner = parent
			}
			if used, ok := process.Number("used_memory"); ok {
				owner.Readings[fmt.Sprintf("%s{%s}", ProcessMemory, process["pid"])] = used * mebibyte
			}
		}
	}
	return devices
}

func placement(v Values) string { return v["gpu_instance_id"] + "/" + v["compute_instance_id"] }
