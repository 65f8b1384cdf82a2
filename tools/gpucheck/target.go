//go:build linux

package main

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// A container is not shown the processes of others, so their work is known by its traces.
const (
	busyUtilization = 0.1
	busyMemory      = 1 << 30
)

// chooseTarget returns the device to load, or warns that there is none.
func (s *session) chooseTarget(devices []smi.Device) *smi.Device {
	for _, d := range devices {
		if why := inUse(&d); why != "" && !d.IsInstance() {
			s.warn("%s is in use: %s.", d.Label, why)
		}
	}
	wanted, restricted := s.gpu, true
	if wanted == "" {
		wanted, restricted = os.LookupEnv("CUDA_VISIBLE_DEVICES")
	}
	allowed := candidates(devices, wanted, restricted)
	target := choose(allowed, s.share)
	switch {
	case len(allowed) == 0:
		s.warn("No load is added: CUDA_VISIBLE_DEVICES names no GPU, or MIG is on with no instance. Choose one with --gpu.")
	case target == nil:
		s.warn("No load is added to a GPU that is in use. Run this again when it is free, or with --share.")
	}
	return target
}

// inUse says why a device's GPU seems to be someone else's, or is empty.
func inUse(d *smi.Device) string {
	switch whole := d.GPU.Readings(); {
	case len(d.GPU.Processes) > 0:
		return "it has processes"
	case whole[smi.Utilization] > busyUtilization:
		return "it is busy"
	case max(whole[smi.MemoryUsage], d.Readings[smi.MemoryUsage]) > busyMemory:
		return "over 1 GiB of its memory is taken"
	default:
		return ""
	}
}

// candidates returns the devices that can run a kernel and, if the choice is restricted, that a list
// in the form of CUDA_VISIBLE_DEVICES names. A GPU with MIG on stands for its instances.
func candidates(devices []smi.Device, list string, restricted bool) []smi.Device {
	return slices.DeleteFunc(slices.Clone(devices), func(d smi.Device) bool {
		if !d.IsInstance() && d.GPU.Text("mig_mode/current_mig") == "Enabled" {
			return true
		}
		return restricted && !slices.ContainsFunc(strings.Split(strings.ToLower(list), ","), func(name string) bool {
			name = strings.TrimSpace(name)
			begins := func(id string) bool { return name != "" && strings.HasPrefix(strings.ToLower(id), name) }
			return name == strconv.Itoa(d.Index) || begins(d.ID) || begins(d.GPU.UUID())
		})
	})
}

// choose returns the first free candidate or else, if it may be shared, the first.
func choose(candidates []smi.Device, share bool) *smi.Device {
	for i := range candidates {
		if inUse(&candidates[i]) == "" {
			return &candidates[i]
		}
	}
	if share && len(candidates) > 0 {
		return &candidates[0]
	}
	return nil
}
