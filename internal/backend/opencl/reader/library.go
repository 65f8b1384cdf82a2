package reader

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// These numbers come from cl.h and cl_ext.h.
const (
	success          = 0
	deviceNotFound   = -1
	platformNotFound = -1001

	allDeviceTypes   = 0xFFFFFFFF
	platformName     = 0x0902
	deviceExtensions = 0x1030
)

// maxCount limits the number of handles in a list and of bytes in a value, because a driver may return an invalid count.
const maxCount = 1 << 16

type infoFunc = func(object uintptr, property uint32, size uintptr, value *byte, sizeNeeded *uintptr) int32

// library holds the four OpenCL functions that list devices. None creates a context, so no device memory is allocated.
type library struct {
	getPlatformIDs  func(capacity uint32, platforms *uintptr, count *uint32) int32
	getDeviceIDs    func(platform uintptr, types uint64, capacity uint32, devices *uintptr, count *uint32) int32
	getPlatformInfo infoFunc
	getDeviceInfo   infoFunc
}

// ReadPlatforms loads OpenCL, and lists the devices of every platform. It must run in a probe.
func ReadPlatforms(request *Request, reportStep func(string)) ([]Platform, error) {
	reportStep("loading the library")
	l := &library{}
	err := cmp.Or(
		Bind("clGetPlatformIDs", &l.getPlatformIDs), Bind("clGetPlatformInfo", &l.getPlatformInfo),
		Bind("clGetDeviceIDs", &l.getDeviceIDs), Bind("clGetDeviceInfo", &l.getDeviceInfo),
	)
	if err != nil {
		return nil, err
	}
	reportStep("listing the platforms")
	handles, status := listHandles(l.getPlatformIDs)
	if status != success && status != platformNotFound {
		return nil, fmt.Errorf("clGetPlatformIDs failed with error %d: check the drivers with clinfo", status)
	}
	platforms := make([]Platform, len(handles))
	for i, handle := range handles {
		platform := &platforms[i]
		platform.Name = Text(readProperty(l.getPlatformInfo, handle, platformName))
		reportStep(fmt.Sprintf("reading the platform %q", platform.Name))
		devices, status := listHandles(func(capacity uint32, devices *uintptr, count *uint32) int32 {
			return l.getDeviceIDs(handle, allDeviceTypes, capacity, devices, count)
		})
		if status != deviceNotFound {
			platform.Status = status
		}
		for _, d := range devices {
			platform.Devices = append(platform.Devices, l.readDevice(d, request))
		}
		platform.Handles = devices
	}
	return platforms, nil
}

func (l *library) readDevice(handle uintptr, request *Request) Device {
	d := Device{}
	readAll := func(properties []Property) {
		for _, property := range properties {
			if value := readProperty(l.getDeviceInfo, handle, uint32(property)); value != nil {
				d[property] = value
			}
		}
	}
	readAll(request.Properties)
	for extension := range strings.FieldsSeq(Text(readProperty(l.getDeviceInfo, handle, deviceExtensions))) {
		readAll(request.ByExtension[extension])
	}
	return d
}

// listHandles makes a call twice: first for the number of handles, and then for the handles.
func listHandles(call func(capacity uint32, handles *uintptr, count *uint32) int32) ([]uintptr, int32) {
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

// readProperty returns nil for a property that the driver does not report.
func readProperty(call infoFunc, object uintptr, property uint32) []byte {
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

// Text reads a value as a C string. Drivers pad their strings with spaces.
func Text(value []byte) string {
	text, _, _ := strings.Cut(string(value), "\x00")
	return printable.Text(strings.Join(strings.Fields(text), " "))
}
