//go:build linux && cgo

package reader

import (
	"fmt"
	"regexp"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// profileInName finds the GPU instance's profile in a name such as "NVIDIA A100 MIG 1g.10gb+me", or "NVIDIA A100 MIG 1c.3g.20gb" for a
// part of such an instance. The call that returns the profile needs root.
var profileInName = regexp.MustCompile(`\d+g\.\d+gb\S*$`)

// migState tracks the MIG mode and the MIG instances of one GPU.
type migState struct {
	supported, enabled bool
	// maxInstances is 0 until it has been read from the driver.
	maxInstances int
	instances    map[string]*instance
}

// instance is one MIG instance.
type instance struct {
	identity     device.Identity
	gpuInstance  int
	plan         plan
	current      readingSet
	gpm          gpmSampler
	processLists processLists
}

func newMIGState(lib *library) migState {
	return migState{supported: lib.has("nvmlDeviceGetMigMode", "nvmlDeviceGetMaxMigDeviceCount", "nvmlDeviceGetMigDeviceHandleByIndex", "nvmlDeviceGetGpuInstanceId")}
}

// updateMode reads the MIG mode, and reports whether it has changed since the last read.
func (m *migState) updateMode(d nvml.Device) bool {
	if !m.supported {
		return false
	}
	mode, _, ret := d.GetMigMode()
	m.supported = ret != nvml.ERROR_NOT_SUPPORTED
	enabled := mode == nvml.DEVICE_MIG_ENABLE
	if ret != nvml.SUCCESS || enabled == m.enabled {
		return false
	}
	m.enabled = enabled
	m.setInstances(nil)
	return true
}

// setInstances replaces the known instances, and frees the GPM samples of the removed instances.
func (m *migState) setInstances(instances map[string]*instance) {
	for id, old := range m.instances {
		if instances[id] != old {
			old.gpm.close()
		}
	}
	m.instances = instances
}

// readInstances gets every handle again in each read, because the driver reuses old handles for new instances.
func (g *gpu) readInstances(withProcesses bool) (found []wire.Instance, complete bool) {
	m := &g.mig
	if m.maxInstances == 0 {
		count, ret := g.handle.GetMaxMigDeviceCount()
		if ret != nvml.SUCCESS {
			return nil, false
		}
		m.maxInstances = count
	}
	present := make(map[string]*instance, len(m.instances))
	complete = true
	for slot := range m.maxInstances {
		var id string
		handle, ret := g.handle.GetMigDeviceHandleByIndex(slot)
		if ret == nvml.SUCCESS {
			id, ret = handle.GetUUID()
		}
		g.lib.reportProgress(ret)
		if ret != nvml.SUCCESS {
			complete = complete && isUnsupported(ret)
			continue
		}
		inst := m.instances[id]
		if inst == nil {
			inst = g.newInstance(handle, id)
		}
		present[id] = inst
		found = append(found, inst.read(handle, withProcesses))
	}
	m.setInstances(present)
	return found, complete
}

func (g *gpu) newInstance(handle nvml.Device, id string) *instance {
	inst := &instance{identity: g.identity, plan: plan{lib: g.lib}, gpm: gpmSampler{metrics: activityMetrics}, processLists: newProcessLists(g.lib)}
	inst.identity.ID = id
	inst.identity.Parent = g.identity.ID
	inst.identity.PCIAddress = ""
	inst.identity.Node = ""
	inst.identity.Serial = ""
	inst.identity.Firmware = ""
	inst.identity.Index = -1
	if g.lib.has("nvmlDeviceGetName") {
		inst.identity.Name, _ = handle.GetName()
		inst.identity.MIGProfile = profileInName.FindString(inst.identity.Name)
	}
	inst.plan.addCalls(&inst.current, memoryCalls)
	var ret nvml.Return
	inst.gpuInstance, ret = handle.GetGpuInstanceId()
	if ret != nvml.SUCCESS {
		inst.gpuInstance = -1
		return inst
	}
	inst.identity.GPUInstance = device.GPUInstanceOf(int64(inst.gpuInstance))
	if g.identity.Node != "" {
		inst.identity.Node = fmt.Sprintf("%s/gi%d", g.identity.Node, inst.gpuInstance)
	}
	if hasGPM(g.lib, g.handle) {
		takeSample := func(sample nvml.GpmSample) nvml.Return { return g.handle.GpmMigSampleGet(inst.gpuInstance, sample) }
		inst.plan.addCalls(&inst.current, []call{inst.gpm.call("nvmlGpmMigSampleGet", takeSample)})
	}
	return inst
}

func (inst *instance) read(handle nvml.Device, withProcesses bool) wire.Instance {
	inst.plan.handle = handle
	inst.current.clear()
	_ = inst.plan.run() // An instance has no outage of its own. Readings that failed are left out.
	result := wire.Instance{Identity: inst.identity, Readings: wire.Pack(inst.current.readings)}
	if withProcesses {
		result.Processes = inst.processLists.read(inst.plan.lib, handle)
	}
	return result
}
