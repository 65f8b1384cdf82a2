package tester

import (
	"cmp"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"time"
	"unsafe"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
)

//go:embed kernels.cl
var source string

const (
	// MinBlockSize is also the size of the results, and of a copy between the host and the device.
	MinBlockSize = 16 << 20
	wordSize     = 4
	// groupSize is the number of work items in a group.
	groupSize = 64
)

// session is an open device. Nothing is released, because the probe ends with the test.
type session struct {
	library
	reportStep func(string)

	context, queue       uintptr
	fill, check, compute uintptr
	blockSize            uint64
	blocks               []uintptr
	results              uintptr
	// sent and received are host memory that the device can copy at full speed.
	sent, received []uint32

	launches     uint32
	computeItems int
}

func (s *session) open(d *Device) error {
	s.reportStep("opening the device")
	preferNUMANode(d.NUMANode)
	s.blockSize = d.BlockSize
	s.computeItems = groupSize
	if err := s.bind(); err != nil {
		return err
	}
	var result status
	s.context = s.createContext(0, 1, &d.Handle, 0, 0, &result)
	if result != 0 {
		return result.err("clCreateContext")
	}
	s.queue = s.createCommandQueue(s.context, d.Handle, 0, &result)
	if result != 0 {
		return result.err("clCreateCommandQueue")
	}
	if err := s.compile(d.Handle); err != nil {
		return err
	}
	if err := s.allocateBuffers(); err != nil {
		return err
	}
	// A driver may finish compiling at a kernel's first launch.
	s.reportStep("running each kernel for the first time")
	for _, sample := range s.samplers() {
		if _, err := sample(); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) compile(device uintptr) error {
	s.reportStep("compiling the kernels")
	var result status
	text := []byte(source + "\x00")
	program := s.createProgramWithSource(s.context, 1, new(&text[0]), nil, &result)
	if result != 0 {
		return result.err("clCreateProgramWithSource")
	}
	options := fmt.Sprintf("-D GROUP_SIZE=%d -D VECTORS_PER_ITEM=%d -D ANSWERS=%d -D ROTATIONS=%d -D ROTATION=%xf", groupSize, vectorsPerItem, answers, rotations, rotation)
	if err := s.buildProgram(program, 1, &device, options, 0, 0).err("clBuildProgram"); err != nil {
		log := make([]byte, 64<<10)
		s.getProgramBuildInfo(program, device, programBuildLog, uintptr(len(log)), &log[0], nil)
		return fmt.Errorf("%w: %.300s", err, reader.Text(log))
	}
	for name, kernel := range map[string]*uintptr{"fill": &s.fill, "check": &s.check, "compute": &s.compute} {
		*kernel = s.createKernel(program, name, &result)
		if result != 0 {
			return result.err("clCreateKernel")
		}
	}
	return nil
}

func (s *session) allocateBuffers() (err error) {
	if err = s.allocateBlocks(1); err != nil {
		return err
	}
	if s.results, err = s.allocate(memReadWrite, MinBlockSize); err != nil {
		return err
	}
	if s.received, err = s.allocateOnHost(); err != nil {
		return err
	}
	s.sent, err = s.allocateOnHost()
	for i := range s.sent {
		s.sent[i] = rand.Uint32()
	}
	return err
}

// allocateBlocks adds blocks until there are count.
func (s *session) allocateBlocks(count int) error {
	for len(s.blocks) < count {
		s.reportStep(fmt.Sprintf("allocating memory, with %d of %d MiB allocated", uint64(len(s.blocks))*s.blockSize>>20, uint64(count)*s.blockSize>>20))
		block, err := s.allocate(memReadWrite, s.blockSize)
		if err != nil {
			return err
		}
		s.blocks = append(s.blocks, block)
	}
	return nil
}

func (s *session) allocate(flags, size uint64) (uintptr, error) {
	var result status
	buffer := s.createBuffer(s.context, flags, uintptr(size), 0, &result)
	return buffer, result.err("clCreateBuffer")
}

func (s *session) allocateOnHost() ([]uint32, error) {
	buffer, err := s.allocate(memReadWrite|memAllocHostPtr, MinBlockSize)
	if err != nil {
		return nil, err
	}
	var result status
	first := s.enqueueMapBuffer(s.queue, buffer, blocking, mapReadWrite, 0, MinBlockSize, 0, 0, 0, &result)
	if result != 0 {
		return nil, result.err("clEnqueueMapBuffer")
	}
	return unsafe.Slice(first, MinBlockSize/wordSize), nil
}

// run launches a kernel, and returns how long it took.
func (s *session) run(kernel uintptr, items int, block uintptr, p pattern) (time.Duration, error) {
	s.launches++
	result := cmp.Or(
		setArgument(s, kernel, 0, block), setArgument(s, kernel, 1, s.results), setArgument(s, kernel, 2, s.launches),
		setArgument(s, kernel, 3, p.seed), setArgument(s, kernel, 4, p.keep), setArgument(s, kernel, 5, p.invert),
	)
	if result != 0 {
		return 0, result.err("clSetKernelArg")
	}
	began := time.Now()
	if result := s.enqueueNDRangeKernel(s.queue, kernel, 1, nil, new(uintptr(items)), new(uintptr(groupSize)), 0, 0, 0); result != 0 {
		return 0, result.err("clEnqueueNDRangeKernel")
	}
	result = s.finish(s.queue)
	return time.Since(began), result.err("clFinish")
}

func setArgument[Value uintptr | uint32](s *session, kernel uintptr, index uint32, value Value) status {
	return s.setKernelArg(kernel, index, unsafe.Sizeof(value), unsafe.Pointer(&value))
}

// read returns the first words of a buffer. They are valid until the next read.
func (s *session) read(buffer uintptr, words int) ([]uint32, error) {
	result := s.enqueueReadBuffer(s.queue, buffer, blocking, 0, uintptr(words*wordSize), &s.received[0], 0, 0, 0)
	return s.received[:words], result.err("clEnqueueReadBuffer")
}

func (s *session) verify(plan *Plan) error {
	if err := s.verifyMemory(plan); err != nil {
		return err
	}
	for began := time.Now(); time.Since(began) < plan.ComputeFor; {
		s.reportStep("checking arithmetic")
		if _, err := s.sampleCompute(); err != nil {
			return err
		}
	}
	return nil
}
