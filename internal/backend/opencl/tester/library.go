package tester

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
)

// These numbers come from cl.h.
const (
	blocking        = 1
	memReadWrite    = 1 << 0
	memAllocHostPtr = 1 << 4
	mapReadWrite    = 1<<0 | 1<<1
	programBuildLog = 0x1183
)

// status is the result of an OpenCL call.
type status int32

var statusNames = map[status]string{
	-2: "CL_DEVICE_NOT_AVAILABLE", -3: "CL_COMPILER_NOT_AVAILABLE", -4: "CL_MEM_OBJECT_ALLOCATION_FAILURE",
	-5: "CL_OUT_OF_RESOURCES", -6: "CL_OUT_OF_HOST_MEMORY", -11: "CL_BUILD_PROGRAM_FAILURE", -61: "CL_INVALID_BUFFER_SIZE",
}

// err returns nil for a call that succeeded.
func (s status) err(call string) error {
	if s == 0 {
		return nil
	}
	return fmt.Errorf("%s returned %s", call, cmp.Or(statusNames[s], fmt.Sprint("error ", int32(s))))
}

type copyFunc = func(queue, buffer uintptr, blocking uint32, offset, size uintptr, host *uint32, waitCount uint32, waitList, event uintptr) status

// library holds the functions that run kernels. All are in OpenCL 1.1.
type library struct {
	createContext           func(properties uintptr, count uint32, devices *uintptr, notify, userData uintptr, result *status) uintptr
	createCommandQueue      func(context, device uintptr, properties uint64, result *status) uintptr
	createProgramWithSource func(context uintptr, count uint32, sources **byte, lengths *uintptr, result *status) uintptr
	buildProgram            func(program uintptr, count uint32, devices *uintptr, options string, notify, userData uintptr) status
	getProgramBuildInfo     func(program, device uintptr, property uint32, size uintptr, value *byte, sizeNeeded *uintptr) status
	createKernel            func(program uintptr, name string, result *status) uintptr
	setKernelArg            func(kernel uintptr, index uint32, size uintptr, value unsafe.Pointer) status
	createBuffer            func(context uintptr, flags uint64, size, host uintptr, result *status) uintptr
	enqueueMapBuffer        func(queue, buffer uintptr, blocking uint32, flags uint64, offset, size uintptr, waitCount uint32, waitList, event uintptr, result *status) *uint32
	enqueueNDRangeKernel    func(queue, kernel uintptr, dimensions uint32, offset, items, groupSize *uintptr, waitCount uint32, waitList, event uintptr) status
	enqueueReadBuffer       copyFunc
	enqueueWriteBuffer      copyFunc
	finish                  func(queue uintptr) status
}

func (l *library) bind() error {
	return cmp.Or(
		reader.Bind("clCreateContext", &l.createContext),
		reader.Bind("clCreateCommandQueue", &l.createCommandQueue),
		reader.Bind("clCreateProgramWithSource", &l.createProgramWithSource),
		reader.Bind("clBuildProgram", &l.buildProgram),
		reader.Bind("clGetProgramBuildInfo", &l.getProgramBuildInfo),
		reader.Bind("clCreateKernel", &l.createKernel),
		reader.Bind("clSetKernelArg", &l.setKernelArg),
		reader.Bind("clCreateBuffer", &l.createBuffer),
		reader.Bind("clEnqueueMapBuffer", &l.enqueueMapBuffer),
		reader.Bind("clEnqueueNDRangeKernel", &l.enqueueNDRangeKernel),
		reader.Bind("clEnqueueReadBuffer", &l.enqueueReadBuffer),
		reader.Bind("clEnqueueWriteBuffer", &l.enqueueWriteBuffer),
		reader.Bind("clFinish", &l.finish),
	)
}
