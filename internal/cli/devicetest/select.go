package devicetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/check"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

const cpuID = "cpu"

// selectSubjects returns why a selector names no device, or may not name all that it should.
func (r *run) selectSubjects(ctx context.Context) (problems []string) {
	host := *r.Host
	selectors := r.Selectors
	if len(selectors) == 0 {
		selectors = []inventory.Selector{inventory.AllGPUs}
	}
	allMeansCPUs := slices.ContainsFunc(selectors, inventory.Selector.IsAll) && r.hasOnlyCPUs()
	if allMeansCPUs || slices.ContainsFunc(selectors, namesCPU) {
		cpus, err := r.listCPUs(ctx)
		if err != nil {
			return []string{err.Error()}
		}
		host.Devices = slices.Concat(slices.DeleteFunc(slices.Clone(host.Devices), isCPU), cpus)
		if allMeansCPUs {
			selectors = slices.DeleteFunc(slices.Clone(selectors), inventory.Selector.IsAll)
			for i := range cpus {
				selectors = append(selectors, inventory.Selector(cpus[i].ID))
			}
		}
	}
	for _, selector := range selectors {
		criteria := check.Criteria{Selectors: []inventory.Selector{selector}, IncludeMIGInstances: true}
		selected, findings := criteria.Select(&host)
		if len(selected)+len(findings) == 0 {
			problems = append(problems, fmt.Sprintf("there is no device %q, and a GPU is missing", selector))
		}
		for _, finding := range findings {
			problems = append(problems, finding.Reason)
		}
		for _, known := range selected {
			r.addSubject(known)
		}
	}
	return slices.Compact(problems)
}

// addSubject leaves out a GPU that is split into MIG instances, because only those can run work.
func (r *run) addSubject(known *device.Snapshot) {
	isSplit := slices.ContainsFunc(r.Host.Devices, func(s device.Snapshot) bool { return s.Parent == known.ID })
	if !isSplit && !slices.ContainsFunc(r.subjects, func(s *subject) bool { return s.known == known }) {
		r.subjects = append(r.subjects, &subject{Result: Result{Identity: known.Identity}, known: known})
	}
}

func isCPU(s device.Snapshot) bool { return s.Kind == device.KindCPU }

func namesCPU(selector inventory.Selector) bool {
	name, _, _ := strings.Cut(string(selector), ".")
	return strings.EqualFold(name, cpuID)
}

// hasOnlyCPUs reports whether OpenCL was asked for, on a host that is known to have no GPU.
func (r *run) hasOnlyCPUs() bool {
	readsOpenCL := slices.ContainsFunc(r.Host.Backends, func(b client.Backend) bool { return b.Name == device.BackendOpenCL })
	mayHideGPUs := slices.ContainsFunc(r.Host.Backends, func(b client.Backend) bool {
		description := backends.Describe(b.Name)
		return (b.Down() || b.Starting) && description != nil && slices.Contains(description.Kinds, device.KindGPU)
	})
	hasGPU := slices.ContainsFunc(r.Host.Devices, func(s device.Snapshot) bool { return s.Kind == device.KindGPU })
	return (readsOpenCL || r.OpenCLNamed) && !mayHideGPUs && !hasGPU
}

// listCPUs returns OpenCL's processor devices. The backends know only the first.
func (r *run) listCPUs(ctx context.Context) (cpus []device.Snapshot, err error) {
	p, err := startProbe(nil, func(string) {})
	if err != nil {
		return nil, err
	}
	defer p.close()
	targets, err := p.list(ctx)
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		if target.Kind == device.KindCPU {
			cpus = append(cpus, device.Snapshot{Identity: target.Identity, Record: find(r.Host, &target.Identity).Record})
		}
	}
	if len(cpus) == 0 {
		return nil, errors.New("OpenCL has no driver for the processor: install one, such as PoCL")
	}
	return cpus, nil
}

// find returns an empty snapshot if the host lacks the device.
func find(host *client.Devices, wanted *device.Identity) *device.Snapshot {
	for i := range host.Devices {
		if s := &host.Devices[i]; s.Kind == wanted.Kind && inventory.SameDevice(&s.Identity, wanted) {
			return s
		}
	}
	return &device.Snapshot{}
}
