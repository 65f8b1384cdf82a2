package smi

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

// Device is a GPU or a MIG instance, as the receiver should report it.
type Device struct {
	// ID is the UUID, and Label a name for people, such as "GPU 0 MIG 1".
	ID, Label string
	// Index and GPU are those of the GPU that it is, or is a part of.
	Index int
	GPU   *GPU
	// Readings has each process's memory too.
	Readings map[string]float64
}

// IsInstance reports whether it is a MIG instance.
func (d *Device) IsInstance() bool { return d.ID != d.GPU.UUID() }

// Listing has the UUIDs of MIG instances, which only nvidia-smi -L prints.
type Listing map[slot]string

type slot struct{ gpu, index string }

var listed = regexp.MustCompile(`(?m)^\s*(GPU|MIG) .*?(\d+): .*\(UUID: (\S+)\)`)

// ParseListing reads the output of nvidia-smi -L.
func ParseListing(output []byte) Listing {
	listing, gpu := Listing{}, ""
	for _, line := range listed.FindAllStringSubmatch(string(output), -1) {
		if kind, index, id := line[1], line[2], line[3]; kind == "GPU" {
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
		whole := Device{ID: gpu.UUID(), Label: "GPU " + strconv.Itoa(index), Index: index, GPU: gpu, Readings: gpu.Readings()}
		devices = append(devices, whole)
		parts := map[string]Device{}
		for _, instance := range gpu.Instances {
			part := Device{Label: whole.Label + " MIG " + instance["index"], Index: index, GPU: gpu, Readings: instance.Readings()}
			part.ID = cmp.Or(listing[slot{whole.ID, instance["index"]}], part.Label)
			devices, parts[placement(instance)] = append(devices, part), part
		}
		for _, process := range gpu.Processes {
			on, inPart := parts[placement(process)]
			if !inPart {
				on = whole
			}
			if used, ok := process.Number("used_memory"); ok {
				on.Readings[fmt.Sprintf("%s{%s}", ProcessMemory, process["pid"])] = used * mebibyte
			}
		}
	}
	return devices
}

func placement(v Values) string { return v["gpu_instance_id"] + "/" + v["compute_instance_id"] }
