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
	lib      *library
	handle   nvml.Device
	identity device.Identity
	profile  profile
	layout   layout
	lists    processLists
	shares   shares

	plan  *plan
	sheet *sheet
	links []*link
	// surveys counts the searches for links, which are repeated a few times while errors leave them unsure.
	surveys int
	unsure  bool
	// fresh is true until a plan has been run.
	fresh bool
}

const maxSurveys = 10

// attach opens a GPU, or returns the sample that says why it cannot.
func attach(lib *library, index int) (*gpu, *wire.Sample) {
	g := &gpu{lib: lib, layout: newLayout(lib), identity: device.Identity{
		Kind: device.KindGPU, Backend: device.BackendCUDA, Vendor: "NVIDIA", Driver: lib.driver, Index: index,
	}}
	var ret nvml.Return
	if g.handle, ret = nvml.DeviceGetHandleByIndex(index); ret == nvml.SUCCESS {
		g.identity.ID, ret = g.handle.GetUUID()
	}
	if ret != nvml.SUCCESS {
		return nil, &wire.Sample{Failure: lib.failureOf(index, ret), Hidden: ret == nvml.ERROR_NO_PERMISSION}
	}
	lib.returned(ret)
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
	lib.returned(ret)
	return g, nil
}

func (g *gpu) makePlan() {
	g.plan, g.sheet = &plan{lib: g.lib, handle: g.handle}, &sheet{}
	g.plan.addFields(g.sheet, 0, gpuFields)
	g.plan.addFields(g.sheet, 0, slowdownTimeFields(g.lib))
	g.plan.addCalls(g.sheet, gpuCalls)
	g.plan.addCalls(g.sheet, memoryCalls)
	if hasGPM(g.lib, g.handle) {
		g.plan.addCalls(g.sheet, []call{g.profile.call("nvmlGpmSampleGet", g.handle.GpmSampleGet)})
	}
	g.profile.metrics = slices.Concat(activityMetrics, pcieMetrics)
	g.lists, g.shares.supported = newProcessLists(g.lib), g.lib.has("nvmlDeviceGetProcessUtilization")
	g.links, g.unsure, g.fresh = nil, false, true
	// MIG takes the links out of use, and the driver may then call them down.
	if !g.layout.on {
		links, sure := planLinks(g.plan)
		g.links, g.unsure = links, !sure
	}
	g.surveys++
}

func (g *gpu) read(request *wire.Request) *wire.Sample {
	// What is unsupported differs with MIG on.
	if g.layout.switched(g.handle) || g.plan == nil {
		g.profile.restart()
		g.makePlan()
	} else if g.unsure && g.surveys < maxSurveys {
		g.makePlan()
	}
	g.sheet.clear()
	for _, link := range g.links {
		link.clear()
	}
	worst := g.plan.run()
	sumLinks(g.links, g.sheet)

	if final(worst) || (worst != nvml.SUCCESS && g.sheet.live == 0) {
		// What a GPU in this state calls unsupported may work once it is back.
		g.plan, g.surveys = nil, 0
		return &wire.Sample{Failure: g.lib.failureOf(g.identity.Index, worst)}
	}
	g.lib.blame.answered(g.identity.Index)
	// The links' own counters are exact, and outlast the probe. GPM stands in where there are none.
	if g.fresh && len(g.links) > 0 && !g.sheet.has[device.NVLinkTransmit] && worst == nvml.SUCCESS {
		g.profile.metrics = append(g.profile.metrics, nvlinkMetrics...)
	}
	g.fresh = false

	sample := &wire.Sample{Readings: wire.Pack(g.sheet.readings)}
	if request.Links {
		for _, link := range g.links {
			sample.Links = append(sample.Links, device.Link{Number: link.number, Readings: link.readings})
		}
	}
	if request.Processes {
		sample.Processes = g.lists.read(g.lib, g.handle)
	}
	if !g.layout.on {
		g.shares.fill(g.handle, sample.Processes)
		return sample
	}
	empty := sample.Processes != nil && len(sample.Processes.Uses) == 0
	instances, sure := g.readInstances(request.Processes && !empty)
	sample.MIG, sample.Instances, sample.Unsure = true, instances, !sure
	return sample
}
