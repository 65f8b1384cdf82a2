//go:build linux && cgo

package reader

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// plan is what is still worth asking of one GPU. It begins as every source, and
// drops those that prove unsupported, constant or redundant. A source that has
// worked is never dropped for an error.
type plan struct {
	lib    *library
	handle nvml.Device
	fields []plannedField
	calls  []plannedCall
	batch  []nvml.FieldValue
	// worst is the gravest return code of the read under way.
	worst nvml.Return
}

type plannedField struct {
	field
	scope        uint32
	to           *sheet
	worked, drop bool
}

type plannedCall struct {
	call
	to           *sheet
	worked, drop bool
}

func (p *plan) addFields(to *sheet, scope int, fields []field) {
	if !p.lib.has("nvmlDeviceGetFieldValues") {
		return
	}
	for _, f := range fields {
		p.fields = append(p.fields, plannedField{field: f, scope: uint32(scope), to: to})
	}
}

func (p *plan) addCalls(to *sheet, calls []call) {
	for _, c := range calls {
		if p.lib.has(c.symbol) {
			p.calls = append(p.calls, plannedCall{call: c, to: to})
		}
	}
}

// run asks for the fields in one call, and makes the plain calls for whatever
// they did not give. It returns the gravest error that was not just "unsupported".
func (p *plan) run() nvml.Return {
	p.worst = nvml.SUCCESS
	p.runFields()
	for i := 0; i < len(p.calls) && !final(p.worst); i++ {
		c := &p.calls[i]
		if !c.to.has[c.sensor] && (c.unless == nil || !c.unless(c.to)) {
			ret := c.read(p.handle, c.to)
			p.lib.returned(ret)
			c.drop = p.note(ret, &c.worked)
		}
	}
	p.fields = slices.DeleteFunc(p.fields, func(f plannedField) bool { return f.drop })
	p.calls = slices.DeleteFunc(p.calls, func(c plannedCall) bool { return c.drop })
	return p.worst
}

func (p *plan) runFields() {
	if len(p.fields) == 0 {
		return
	}
	p.batch = p.batch[:0]
	for i := range p.fields {
		p.batch = append(p.batch, nvml.FieldValue{FieldId: p.fields[i].id, ScopeId: p.fields[i].scope})
	}
	whole := p.handle.GetFieldValues(p.batch)
	p.lib.returned(whole)
	for i := range p.fields {
		f, ret := &p.fields[i], whole
		if ret == nvml.SUCCESS {
			ret = nvml.Return(p.batch[i].NvmlReturn)
		}
		value := decode(&p.batch[i])
		if ret == nvml.SUCCESS && ((f.zeroIsUnsupported && value == 0) || untyped(&p.batch[i])) {
			ret = nvml.ERROR_NOT_SUPPORTED
		}
		redundant := f.to.has[f.sensor]
		f.drop = p.note(ret, &f.worked) || redundant
		if ret == nvml.SUCCESS {
			kept := len(f.to.kept)
			f.to.put(f.sensor, f.unit.convert(value))
			f.drop = f.drop || len(f.to.kept) > kept
		}
	}
}

// note takes a source's return code, and reports whether to drop the source.
func (p *plan) note(ret nvml.Return, worked *bool) (drop bool) {
	*worked = *worked || ret == nvml.SUCCESS
	drop = !*worked && unsupported(ret)
	// A refusal counts even from a source that is dropped: if it is all there is, access is lost.
	grave := ret != nvml.SUCCESS && ret != nvml.ERROR_NOT_SUPPORTED && (!drop || ret == nvml.ERROR_NO_PERMISSION)
	if grave && !final(p.worst) {
		p.worst = ret
	}
	return drop
}

// untyped finds a count of memory errors whose type the driver left unset, which reads
// as a double. The value is then an integer's bits or, with ECC off, nothing.
func untyped(field *nvml.FieldValue) bool {
	return field.FieldId <= nvml.FI_DEV_RETIRED_PENDING && nvml.ValueType(field.ValueType) == nvml.VALUE_TYPE_DOUBLE
}

// decode reads the member of a field's union that the driver says it set.
func decode(field *nvml.FieldValue) float64 {
	bytes, order := field.Value[:], binary.NativeEndian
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
