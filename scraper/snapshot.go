package scraper

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

func (m *Metrics) recordSnapshot(s *device.Snapshot) {
	at := pcommon.NewTimestampFromTime(s.Time)
	table := recordersByKind[s.Kind]
	if s.Parent != "" {
		table = migRecorders
	}
	m.recordReadings(pointContext{builder: m.builder, at: at, id: s.ID}, s.Readings, table)
	for _, link := range s.Links {
		m.recordReadings(pointContext{builder: m.builder, at: at, id: s.ID, link: int64(link.Number)}, link.Readings, linkRecorders)
	}
	m.startAt(m.created)
	if s.RejectedReadings > 0 {
		m.builder.RecordDeviceHealthRejectedReadingsDataPoint(at, int64(s.RejectedReadings), s.ID)
	}
	// A MIG instance reports no errors of its own.
	if s.LastXid != 0 && s.Parent == "" {
		m.builder.RecordDeviceHealthGpuLastXidDataPoint(at, int64(s.LastXid), s.ID)
	}
	// The score is for placing work, and no work is placed on a port.
	if s.Kind != device.KindPort {
		m.recordScore(at, s)
	}
	if s.Kind != device.KindProcess {
		m.recordVerdict(at, s)
		m.recordInfo(at, &s.Identity)
		m.recordTenants(at, s)
	}
}

func (m *Metrics) recordReadings(p pointContext, readings device.Readings, table *recorderTable) {
	for _, reading := range readings {
		if record := table[reading.Sensor]; record != nil {
			m.startAt(reading.Since)
			record(p, reading.Value)
		}
	}
}

func (m *Metrics) recordScore(at pcommon.Timestamp, s *device.Snapshot) {
	if s.Status != device.StatusUnknown {
		m.builder.RecordDeviceHealthScoreDataPoint(at, s.Score, s.ID)
	}
	for _, f := range s.Factors {
		m.builder.RecordDeviceHealthScoreFactorDataPoint(at, f.Value, s.ID, metadata.MapAttributeDeviceHealthFactor[f.Factor.String()])
	}
	for _, status := range device.StatusValues() {
		m.builder.RecordDeviceHealthStatusDataPoint(at, boolToInt(status == s.Status), s.ID, metadata.MapAttributeDeviceHealthStatus[status.String()])
	}
}

func (m *Metrics) recordVerdict(at pcommon.Timestamp, s *device.Snapshot) {
	kind := hardwareTypes[s.Kind]
	for _, state := range device.StateValues() {
		if state != device.StateUnknown {
			m.builder.RecordHwStatusDataPoint(at, boolToInt(state == s.Fault.State), s.ID, kind, metadata.MapAttributeHwState[state.String()])
		}
	}
	if s.Fault.Reason != device.ReasonNone {
		var options optionalAttributes[metadata.MetricAttributeOption]
		options.add(s.Fault.Code, metadata.WithCauseErrorCodeMetricAttribute)
		m.builder.RecordDeviceHealthVerdictDataPoint(at, 1, s.ID, s.Fault.Reason.String(), actionAttribute(s.Fault.Action), options...)
	}
	if s.Availability != device.AvailabilityUnknown {
		m.builder.RecordDeviceHealthAvailableDataPoint(at, boolToInt(s.Availability == device.AvailabilityOnline), s.ID)
	}
	m.builder.RecordDeviceHealthConsecutiveFailuresDataPoint(at, int64(s.FailedReads), s.ID)
}

func (m *Metrics) recordInfo(at pcommon.Timestamp, identity *device.Identity) {
	options := make(optionalAttributes[metadata.MetricAttributeOption], 0, 9)
	options.add(identity.Vendor, metadata.WithHwVendorMetricAttribute)
	if identity.Kind == device.KindPort {
		options.add(identity.Name, metadata.WithHwNameMetricAttribute)
		options.add(identity.Model, metadata.WithHwModelMetricAttribute)
		options.add(identity.LinkLayer, metadata.WithDeviceHealthLinkLayerMetricAttribute)
		options.add(identity.NearestGPU, metadata.WithDeviceHealthNearestGpuMetricAttribute)
	} else {
		options.add(identity.Name, metadata.WithHwModelMetricAttribute)
	}
	options.add(identity.Serial, metadata.WithHwSerialNumberMetricAttribute)
	options.add(identity.Firmware, metadata.WithHwFirmwareVersionMetricAttribute)
	options.add(identity.Driver, metadata.WithHwDriverVersionMetricAttribute)
	options.add(identity.PCIAddress, metadata.WithDeviceHealthPciAddressMetricAttribute)
	// PromQL cannot change letter case, so dcgm-names.yml cannot derive this form.
	if identity.Backend == device.BackendCUDA && identity.PCIAddress != "" {
		padding := strings.Repeat("0", max(0, len("00000000:00:00.0")-len(identity.PCIAddress)))
		options.add(padding+strings.ToUpper(identity.PCIAddress), metadata.WithDeviceHealthPciBusIDMetricAttribute)
	}
	options.add(identity.Parent, metadata.WithHwParentMetricAttribute)
	options.add(identity.MIGProfile, metadata.WithDeviceHealthMigProfileMetricAttribute)
	if identity.GPUInstance.Known {
		options = append(options, metadata.WithDeviceHealthMigInstanceIDMetricAttribute(int64(identity.GPUInstance.Number)))
	}
	if number, isNVIDIA := strings.CutPrefix(identity.Node, "nvidia"); isNVIDIA && identity.Parent == "" {
		if minor, err := strconv.ParseInt(number, 10, 64); err == nil {
			options = append(options, metadata.WithDeviceHealthMinorNumberMetricAttribute(minor))
		}
	}
	if identity.Kind == device.KindGPU && identity.Index >= 0 {
		options = append(options, metadata.WithDeviceHealthIndexMetricAttribute(int64(identity.Index)))
	}
	m.builder.RecordDeviceHealthInfoDataPoint(at, 1, identity.ID, identity.Backend.String(), options...)
}

func actionAttribute(a device.Action) metadata.AttributeDeviceHealthAction {
	return metadata.MapAttributeDeviceHealthAction[a.String()]
}
