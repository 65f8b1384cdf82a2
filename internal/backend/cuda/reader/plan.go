//go:build linux && cgo

package reader

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// plan lists the sources (fields and calls) to read from one GPU. It starts with every source,
// and drops the sources that turn out to be unsupported, constant or redundant. A source
// that has worked once is never dropped because of an error.
type plan struct {
	lib    *library
	handle nvml.Device
	fields []plannedField
	calls  []plannedCall
	// worst is the most severe return code of the current read.
	worst nvml.Return
	// unanswered holds the firmware sensors for which the current read got a timeout or an unknown error.
	unanswered []device.Sensor
}

type plannedField struct {
	field
	scope           uint32
	to              *readingSet
	hasWorked, drop bool
}

type plannedCall struct {
	call
	to              *readingSet
	hasWorked, drop bool
}

func (p *plan) addFields(to *readingSet, scope int, fields []field) {
	if !p.lib.has("nvmlDeviceGetFieldValues") {
		return
	}
	for _, f := range fields {
		p.fields = append(p.fields, plannedField{field: f, scope: uint32(scope), to: to})
	}
}

func (p *plan) addCalls(to *readingSet, calls []call) {
	for _, c := range calls {
		if p.lib.has(c.symbol) {
			p.calls = append(p.calls, plannedCall{call: c, to: to})
		}
	}
}

// run reads all fields in one NVML call, and then makes the calls for the sensors that still have
// no reading. It returns the most severe error, not counting "unsupported".
func (p *plan) run() nvml.Return {
	p.worst = nvml.SUCCESS
	p.unanswered = p.unanswered[:0]
	dropped := p.runFields()
	for i := 0; i < len(p.calls) && !failsWholeRead(p.worst); i++ {
		c := &p.calls[i]
		if !c.to.has[c.sensor] && (c.skipIf == nil || !c.skipIf(c.to)) {
			ret := c.read(p.handle, c.to)
			p.lib.reportProgress(ret)
			c.drop = p.recordResult(c.sensor, ret, &c.hasWorked)
			dropped = dropped || c.drop
		}
	}
	if dropped {
		p.fields = slices.DeleteFunc(p.fields, func(f plannedField) bool { return f.drop })
		p.calls = slices.DeleteFunc(p.calls, func(c plannedCall) bool { return c.drop })
	}
	return p.worst
}

// sharedBatch is reused for every GPU, so that it stays in the processor's cache. The probe reads one GPU at a time.
var sharedBatch []nvml.FieldValue

// runFields reports whether a field is to be dropped.
func (p *plan) runFields() (dropped bool) {
	if len(p.fields) == 0 {
		return false
	}
	batch := sharedBatch[:0]
	for i := range p.fields {
		batch = append(batch, nvml.FieldValue{FieldId: p.fields[i].id, ScopeId: p.fields[i].scope})
	}
	sharedBatch = batch
	batchRet := p.handle.GetFieldValues(batch)
	p.lib.reportProgress(batchRet)
	for i := range p.fields {
		f := &p.fields[i]
		ret := batchRet
		if ret == nvml.SUCCESS {
			ret = nvml.Return(batch[i].NvmlReturn)
		}
		value := decode(&batch[i])
		if ret == nvml.SUCCESS && ((f.accepts != nil && !f.accepts(value)) || isUntypedErrorCount(&batch[i])) {
			ret = nvml.ERROR_NOT_SUPPORTED
		}
		redundant := f.to.has[f.sensor]
		f.drop = p.recordResult(f.sensor, ret, &f.hasWorked) || redundant
		if ret == nvml.SUCCESS {
			constantsBefore := len(f.to.constants)
			f.to.put(f.sensor, f.unit.convert(value))
			isConstant := len(f.to.constants) > constantsBefore
			f.drop = f.drop || isConstant
		}
		dropped = dropped || f.drop
	}
	return dropped
}

// recordResult records a source's return code, and reports whether to drop the source.
func (p *plan) recordResult(sensor device.Sensor, ret nvml.Return, hasWorked *bool) (drop bool) {
	if (ret == nvml.ERROR_UNKNOWN || ret == nvml.ERROR_TIMEOUT) && slices.Contains(firmwareSensors, sensor) && !slices.Contains(p.unanswered, sensor) {
		p.unanswered = append(p.unanswered, sensor)
	}
	*hasWorked = *hasWorked || ret == nvml.SUCCESS
	drop = !*hasWorked && isUnsupported(ret)
	// A permission error counts even if the source is dropped. If no other source works, access is lost.
	isError := ret != nvml.SUCCESS && ret != nvml.ERROR_NOT_SUPPORTED && (!drop || ret == nvml.ERROR_NO_PERMISSION)
	if isError && !failsWholeRead(p.worst) {
		p.worst = ret
	}
	return drop
}

// firmwareSensors are read from the GPU's firmware. The driver answers other calls, such as the one for memory, by itself.
var firmwareSensors = []device.Sensor{device.Temperature, device.PowerDraw, device.GraphicsClock}

// firmwareIsHung needs errors for two sensors, because some healthy GPUs return an unknown error for one that they lack.
func (p *plan) firmwareIsHung(read *readingSet) bool {
	return len(p.unanswered) >= 2 && !slices.ContainsFunc(firmwareSensors, func(sensor device.Sensor) bool { return read.has[sensor] })
}

// isUntypedErrorCount detects a count of memory errors whose type the driver left unset, so that it
// appears to be a double. The value then holds the bits of an integer, or nothing if ECC is off.
func isUntypedErrorCount(field *nvml.FieldValue) bool {
	return field.FieldId <= nvml.FI_DEV_RETIRED_PENDING && nvml.ValueType(field.ValueType) == nvml.VALUE_TYPE_DOUBLE
}

// decode reads the member of a field's union that its ValueType selects.
func decode(field *nvml.FieldValue) float64 {
	bytes := field.Value[:]
	order := binary.NativeEndian
	switch nvml.ValueType(field.ValueType) {
	case nvml.VALUE_TYPE_DOUBLE:
		return math.Float64frombits(order.Uint64(bytes))
	case nvml.VALUE_TYPE_UNSIGNED_SHORT:
		return float64(order.Uint16(bytes))
	case nvml.VALUE_TYPE_UNSIGNED_INT:
		return float64(order.Uint32(bytes))
	case nvml.VALUE_TYPE_SIGNED_INT:
		return float64(int32(order.Uint32(bytes)))
	case nvml.VALUE_TYPE_UNSIGNED_LONG, nvml.VALUE_TYPE_UNSIGNED_LONG_LONG:
		return float64(order.Uint64(bytes))
	case nvml.VALUE_TYPE_SIGNED_LONG_LONG:
		return float64(int64(order.Uint64(bytes)))
	default:
		return math.NaN()
	}
}
