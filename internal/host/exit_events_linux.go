package host

import (
	"encoding/binary"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"
)

// These are from the kernel's cn_proc.h. The offsets count from the start of the netlink message.
const (
	processEventsID     = 1
	processEventsListen = 1
	processEventsIgnore = 2
	processEventExit    = 0x80000000
	eventKindOffset     = 36
	eventPIDOffset      = 52
	eventExitCodeOffset = 60
	exitEventWaitMillis = 20
)

// pidfdHasExitStatus reports whether the kernel is Linux 6.15 or later.
var pidfdHasExitStatus = sync.OnceValue(func() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name) // A failure counts as an old kernel.
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return major > 6 || (major == 6 && minor >= 15)
})

// exitEvents is a socket of the kernel's process events connector that receives only one process's exit.
type exitEvents struct{ socket int }

// listenForExit returns nil if the kernel refuses. Before Linux 6.6 it needs CAP_NET_ADMIN. The pid must be the host's.
func listenForExit(pid int32) *exitEvents {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_CONNECTOR)
	if err != nil {
		return nil
	}
	e := &exitEvents{socket}
	err = e.keepOnlyExitOf(pid)
	if err == nil {
		err = unix.Bind(socket, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: processEventsID})
	}
	if err == nil {
		err = e.send(processEventsListen)
	}
	if err != nil {
		_ = unix.Close(socket)
		return nil
	}
	return e
}

func (e *exitEvents) keepOnlyExitOf(pid int32) error {
	// The filter reads numbers in network byte order, and the kernel writes them in its own.
	asRead := func(value uint32) uint32 {
		return binary.BigEndian.Uint32(binary.NativeEndian.AppendUint32(nil, value))
	}
	const load, skipUnlessEqual = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load, K: eventKindOffset},
		{Code: skipUnlessEqual, K: asRead(processEventExit), Jf: 3},
		{Code: load, K: eventPIDOffset},
		{Code: skipUnlessEqual, K: asRead(uint32(pid)), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: eventExitCodeOffset + 4},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
	}
	return unix.SetsockoptSockFprog(e.socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
}

func (e *exitEvents) send(operation uint32) error {
	request := struct {
		header                      unix.NlMsghdr
		index, value, sequence, ack uint32
		length, flags               uint16
		operation                   uint32
	}{index: processEventsID, value: processEventsID, length: 4, operation: operation}
	request.header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.NLMSG_DONE}
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return err
	}
	return unix.Sendto(e.socket, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
}

// status returns the status of the process, which must have exited. The event comes just after the exit becomes visible.
func (e *exitEvents) status() ExitStatus {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(e.socket), Events: unix.POLLIN}}, exitEventWaitMillis)
	var event [eventExitCodeOffset + 4]byte
	if size, _ := unix.Read(e.socket, event[:]); size != len(event) {
		return ExitStatus{}
	}
	return exitStatusOf(unix.WaitStatus(binary.NativeEndian.Uint32(event[eventExitCodeOffset:])))
}

// close does nothing on a nil receiver.
func (e *exitEvents) close() {
	if e != nil {
		_ = e.send(processEventsIgnore) // Older kernels go on producing events unless they are told.
		_ = unix.Close(e.socket)
	}
}
