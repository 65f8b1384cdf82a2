//go:build linux && cgo

package reader

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// layout follows the MIG instances of one GPU.
type layout struct {
	capable, on bool
	slots       int
	instances   map[string]*instance
}

// instance is one MIG instance.
type instance struct {
	identity    device.Identity
	gpuInstance int
	plan        plan
	sheet       sheet
	profile     profile
	lists       processLists
}

func newLayout(lib *library) layout {
	return layout{capable: lib.has("nvmlDeviceGetMigMode", "nvmlDeviceGetMaxMigDeviceCount", "nvmlDeviceGetMigDeviceHandleByIndex", "nvmlDeviceGetGpuInstanceId")}
}

// switched reports whether MIG has been turned on or off since the last read.
func (l *layout) switched(d nvml.Device) bool {
	if !l.capable {
		return false
	}
	mode, _, ret := d.GetMigMode()
	if l.capable = ret != nvml.ERROR_NOT_SUPPORTED; ret != nvml.SUCCESS || l.on == (mode == nvml.DEVICE_MIG_ENABLE) {
		return false
	}
	l.on = !l.on
	l.keep(nil)
	return true
}

func (l *layout) keep(instances map[string]*instance) {
	for id, former := range l.instances {
		if instances[id] != former {
			former.profile.close()
		}
	}
	l.instances = instances
}

// readInstances asks for every handle again, since the driver gives an old one to a new instance.
func (g *gpu) readInstances(withProcesses bool) (found []wire.Instance, sure bool) {
	l := &g.layout
	if l.slots == 0 {
		slots, ret := g.handle.GetMaxMigDeviceCount()
		if ret != nvml.SUCCESS {
			return nil, false
		}
		l.slots = slots
	}
	present, sure := make(map[string]*instance, len(l.instances)), true
	for slot := range l.slots {
		var id string
		handle, ret := g.handle.GetMigDeviceHandleByIndex(slot)
		if ret == nvml.SUCCESS {
			id, ret = handle.GetUUID()
		}
		g.lib.returned(ret)
		if ret != nvml.SUCCESS {
			sure = sure && unsupported(ret)
			continue
		}
		in := l.instances[id]
		if in == nil {
			in = g.newInstance(handle, id)
		}
		present[id], found = in, append(found, in.read(handle, withProcesses))
	}
	l.keep(present)
	return found, sure
}

func (g *gpu) newInstance(handle nvml.Device, id string) *instance {
	in := &instance{identity: g.identity, plan: plan{lib: g.lib}, profile: profile{metrics: activityMetrics}, lists: newProcessLists(g.lib)}
	in.identity.ID, in.identity.Parent, in.identity.PCIAddress, in.identity.Node, in.identity.Index = id, g.identity.ID, "", "", -1
	if g.lib.has("nvmlDeviceGetName") {
		in.identity.Name, _ = handle.GetName()
	}
	in.plan.addCalls(&in.sheet, memoryCalls)
	var ret nvml.Return
	if in.gpuInstance, ret = handle.GetGpuInstanceId(); ret != nvml.SUCCESS {
		in.gpuInstance = -1
		return in
	}
	in.identity.GPUInstance = device.GPUInstanceOf(int64(in.gpuInstance))
	if g.identity.Node != "" {
		in.identity.Node = fmt.Sprintf("%s/gi%d", g.identity.Node, in.gpuInstance)
	}
	if hasGPM(g.lib, g.handle) {
		take := func(sample nvml.GpmSample) nvml.Return { return g.handle.GpmMigSampleGet(in.gpuInstance, sample) }
		in.plan.addCalls(&in.sheet, []call{in.profile.call("nvmlGpmMigSampleGet", take)})
	}
	return in
}

func (in *instance) read(handle nvml.Device, withProcesses bool) wire.Instance {
	in.plan.handle = handle
	in.sheet.clear()
	_ = in.plan.run() // An instance has no outage of its own: what failed is absent.
	read := wire.Instance{Identity: in.identity, Readings: wire.Pack(in.sheet.readings)}
	if withProcesses {
		read.Processes = in.lists.read(in.plan.lib, handle)
	}
	return read
}
