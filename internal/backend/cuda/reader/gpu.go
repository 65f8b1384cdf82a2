//go:build linux && cgo

package reader

import (
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// gpu is one attached GPU.
type gpu struct {
	lib                *library
	handle             nvml.Device
	identity           device.Identity
	gpm                gpmSampler
	pcie               pcieSampler
	mig                migState
	processLists       processLists
	processUtilization processUtilization

	plan    *plan
	current *readingSet
	// planIsNew is true until the first successful read with this plan.
	planIsNew bool

	links []*link
	// linksIncomplete is true if an error may have hidden some links. The search
	// for links is then repeated, up to maxLinkSearches times.
	linksIncomplete bool
	linkSearches    int
}

const maxLinkSearches = 10

// attach opens a GPU, or returns a sample that holds the failure.
func attach(lib *library, index int) (*gpu, *wire.Sample) {
	g := &gpu{lib: lib, mig: newMIGState(lib), identity: device.Identity{
		Kind: device.KindGPU, Backend: device.BackendCUDA, Vendor: "NVIDIA", Driver: lib.driver, Index: index,
	}}
	var ret nvml.Return
	g.handle, ret = nvml.DeviceGetHandleByIndex(index)
	if ret == nvml.SUCCESS {
		g.identity.ID, ret = g.handle.GetUUID()
	}
	if ret != nvml.SUCCESS {
		return nil, &wire.Sample{Failure: lib.gpuFailure(index, ret), Hidden: ret == nvml.ERROR_NO_PERMISSION}
	}
	lib.reportProgress(ret)
	if lib.has("nvmlDeviceGetName") {
		g.identity.Name, _ = g.handle.GetName()
	}
	if lib.has("nvmlDeviceGetPciInfo_v3") {
		if pci, ret := g.handle.GetPciInfo(); ret == nvml.SUCCESS {
			g.identity.PCIAddress = fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
		}
	}
	if lib.has("nvmlDeviceGetMinorNumber") {
		if minor, ret := g.handle.GetMinorNumber(); ret == nvml.SUCCESS {
			g.identity.Node = fmt.Sprint("nvidia", minor)
		}
	}
	lib.reportProgress(ret)
	if lib.has("nvmlDeviceGetSerial") {
		g.identity.Serial, _ = g.handle.GetSerial()
	}
	lib.reportProgress(ret)
	if lib.has("nvmlDeviceGetVbiosVersion") {
		g.identity.Firmware, _ = g.handle.GetVbiosVersion()
	}
	lib.reportProgress(ret)
	return g, nil
}

func (g *gpu) makePlan() {
	g.plan = &plan{lib: g.lib, handle: g.handle}
	g.current = &readingSet{}
	g.plan.addFields(g.current, 0, gpuFields)
	g.plan.addFields(g.current, 0, slowdownTimeFields(g.lib))
	g.plan.addCalls(g.current, gpuCalls)
	g.plan.addCalls(g.current, memoryCalls)
	g.plan.addCalls(g.current, wearCalls)
	g.plan.addCalls(g.current, fabricCalls)
	if hasGPM(g.lib, g.handle) {
		g.plan.addCalls(g.current, []call{g.gpm.call("nvmlGpmSampleGet", g.handle.GpmSampleGet)})
	} else {
		g.pcie.supported = g.lib.has("nvmlDeviceGetPcieThroughput")
	}
	g.gpm.metrics = slices.Concat(activityMetrics, pcieMetrics)
	g.processLists = newProcessLists(g.lib)
	g.processUtilization.supported = g.lib.has("nvmlDeviceGetProcessUtilization")
	g.planIsNew = true
	g.links = nil
	g.linksIncomplete = false
	// MIG disables the links, and the driver may then report them as down.
	if !g.mig.enabled {
		links, complete := planLinks(g.plan, g.current)
		g.links = links
		g.linksIncomplete = !complete
	}
	g.linkSearches++
}

func (g *gpu) read(request *wire.Request) *wire.Sample {
	// The supported readings depend on the MIG mode.
	modeChanged := g.mig.updateMode(g.handle)
	if modeChanged || g.plan == nil {
		g.gpm.restart()
		g.makePlan()
	} else if g.linksIncomplete && g.linkSearches < maxLinkSearches {
		g.makePlan()
	}
	g.current.clear()
	for _, link := range g.links {
		link.clear()
	}
	worst := g.plan.run()
	sumLinks(g.links, g.current)

	if failsWholeRead(worst) || (worst != nvml.SUCCESS && g.current.variableCount == 0) {
		return g.failed(g.lib.gpuFailure(g.identity.Index, worst))
	}
	if g.plan.firmwareIsHung(g.current) {
		return g.failed(wire.Failure{Reason: device.ReasonUnresponsive, Detail: "the driver answers, but gets no temperature, power or clock from the GPU's firmware"})
	}
	g.lib.unknownErrors.recordSuccess(g.identity.Index)
	// The links' own counters are exact and survive a restart of the probe. GPM is used only if there are none.
	if g.planIsNew && len(g.links) > 0 && !g.current.has[device.NVLinkTransmit] && worst == nvml.SUCCESS {
		g.gpm.metrics = append(g.gpm.metrics, nvlinkMetrics...)
	}
	g.planIsNew = false

	g.pcie.put(g.current, request.PCIeSampleMaxAge)
	sample := &wire.Sample{Readings: wire.Pack(g.current.readings)}
	if request.Links {
		for _, link := range g.links {
			sample.Links = append(sample.Links, device.Link{Number: link.number, Readings: link.readings})
		}
	}
	if request.Processes {
		sample.Processes = g.processLists.read(g.lib, g.handle)
	}
	if !g.mig.enabled {
		g.processUtilization.fill(g.handle, sample.Processes)
		return sample
	}
	noProcesses := sample.Processes != nil && len(sample.Processes.List) == 0
	instances, complete := g.readInstances(request.Processes && !noProcesses)
	sample.MIG = true
	sample.Instances = instances
	sample.InstancesIncomplete = !complete
	return sample
}

// failed discards the plan, because readings that are unsupported in this state may work after the GPU recovers.
func (g *gpu) failed(failure wire.Failure) *wire.Sample {
	g.plan = nil
	g.pcie.supported = false
	g.linkSearches = 0
	return &wire.Sample{Failure: failure}
}
