package reader

import (
	"fmt"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// These are the numbers of cl.h and cl_ext.h.
const (
	success          = 0
	deviceNotFound   = -1
	platformNotFound = -1001

	allDeviceTypes   = 0xFFFFFFFF
	platformName     = 0x0902
	deviceExtensions = 0x1030
)

// maxCount bounds the handles of a list and the bytes of a value, since a driver's count may be nonsense.
const maxCount = 1 << 16

type infoFunc = func(object uintptr, property uint32, size uintptr, value *byte, sizeNeeded *uintptr) int32

// library holds the four calls that are made. None creates a context, so no device's memory is taken.
type library struct {
	getPlatformIDs  func(room uint32, platforms *uintptr, count *uint32) int32
	getDeviceIDs    func(platform uintptr, types uint64, room uint32, devices *uintptr, count *uint32) int32
	getPlatformInfo infoFunc
	getDeviceInfo   infoFunc
}

func (l *library) survey(request *Request, step func(string)) ([]Platform, error) {
	step("listing the platforms")
	handles, status := list(l.getPlatformIDs)
	if status != success && status != platformNotFound {
		return nil, fmt.Errorf("clGetPlatformIDs failed with error %d: check the drivers with clinfo", status)
	}
	platforms := make([]Platform, len(handles))
	for i, handle := range handles {
		platform := &platforms[i]
		platform.Name = Text(info(l.getPlatformInfo, handle, platformName))
		step(fmt.Sprintf("reading the platform %q", platform.Name))
		devices, status := list(func(room uint32, devices *uintptr, count *uint32) int32 {
			return l.getDeviceIDs(handle, allDeviceTypes, room, devices, count)
		})
		if status != deviceNotFound {
			platform.Status = status
		}
		for _, d := range devices {
			platform.Devices = append(platform.Devices, l.describe(d, request))
		}
	}
	return platforms, nil
}

func (l *library) describe(handle uintptr, request *Request) Device {
	d := Device{}
	ask := func(properties []Property) {
		for _, property := range properties {
			if value := info(l.getDeviceInfo, handle, uint32(property)); value != nil {
				d[property] = value
			}
		}
	}
	ask(request.Properties)
	for extension := range strings.FieldsSeq(Text(info(l.getDeviceInfo, handle, deviceExtensions))) {
		ask(request.ByExtension[extension])
	}
	return d
}

// list makes a call twice: for the number of handles, and for them.
func list(call func(room uint32, handles *uintptr, count *uint32) int32) ([]uintptr, int32) {
	var count uint32
	if status := call(0, nil, &count); status != success || count == 0 {
		return nil, status
	}
	handles := make([]uintptr, min(count, maxCount))
	if status := call(uint32(len(handles)), &handles[0], &count); status != success {
		return nil, status
	}
	return handles[:min(count, uint32(len(handles)))], success
}

// info returns nil for a property that the driver does not give.
func info(call infoFunc, object uintptr, property uint32) []byte {
	var size uintptr
	if call(object, property, 0, nil, &size) != success || size == 0 || size > maxCount {
		return nil
	}
	value := make([]byte, size)
	if call(object, property, size, &value[0], nil) != success {
		return nil
	}
	return value
}

// Text reads a value as a C string. Drivers pad theirs with spaces.
func Text(value []byte) string {
	text, _, _ := strings.Cut(string(value), "\x00")
	return printable.Text(strings.Join(strings.Fields(text), " "))
}
