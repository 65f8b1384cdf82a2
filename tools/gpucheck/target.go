//go:build linux

package main

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// Inside a container, nvidia-smi does not list other containers' processes. These thresholds detect their work.
const (
	busyUtilization = 0.1
	busyMemory      = 1 << 30
)

// chooseTarget returns the device to run the load on. If there is none, it warns and returns nil.
func (s *session) chooseTarget(devices []smi.Device) *smi.Device {
	for _, d := range devices {
		if reason := inUseReason(&d); reason != "" && !d.IsInstance() {
			s.warn("%s is in use: %s.", d.Label, reason)
		}
	}
	wanted := s.gpu
	restricted := true
	if wanted == "" {
		wanted, restricted = os.LookupEnv("CUDA_VISIBLE_DEVICES")
	}
	allowed := candidates(devices, wanted, restricted)
	target := choose(allowed, s.share)
	switch {
	case len(allowed) == 0:
		s.warn("The load was not started: CUDA_VISIBLE_DEVICES names no GPU, or MIG is on with no instance. Choose one with --gpu.")
	case target == nil:
		s.warn("The load was not started, because the GPU is in use. Run the check again when the GPU is free, or use --share.")
	}
	return target
}

// inUseReason returns why a device's GPU appears to be in use, or "" if it is free.
func inUseReason(d *smi.Device) string {
	whole := d.GPU.Readings()
	switch {
	case len(d.GPU.Processes) > 0:
		return "it has processes"
	case whole[smi.Utilization] > busyUtilization:
		return "it is busy"
	case max(whole[smi.MemoryUsage], d.Readings[smi.MemoryUsage]) > busyMemory:
		return "over 1 GiB of its memory is used"
	default:
		return ""
	}
}

// candidates returns the devices that can run a kernel. If restricted is true, it returns only the devices in list, which has the
// format of CUDA_VISIBLE_DEVICES. Naming a GPU with MIG on selects its instances.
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

// choose returns the first free candidate. If none is free and share is true, it returns the first candidate.
func choose(candidates []smi.Device, share bool) *smi.Device {
	for i := range candidates {
		if inUseReason(&candidates[i]) == "" {
			return &candidates[i]
		}
	}
	if share && len(candidates) > 0 {
		return &candidates[0]
	}
	return nil
}
