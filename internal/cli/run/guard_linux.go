package run

import (
	"context"
	"encoding/gob"
	"errors"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// The guard is a copy of this program, and the parent of the command and of all its orphans. It kills them if `run` is
// killed: SIGKILL cannot be forwarded, and the kernel's parent-death signal reaches only a direct child.
const (
	// guardName has neither the tool's name nor the command's, so that pkill of either does not kill the guard.
	guardName = "job-guard"
	// guardDescriptor is the lowest descriptor for the guard's socket. Lower ones may be meant for the command.
	guardDescriptor = 100
)

// guardStarted is the guard's answer to a [program].
type guardStarted struct {
	PID   int
	Error syscall.Errno
}

// guardEnded is the guard's last message.
type guardEnded struct {
	Status        syscall.WaitStatus
	LeftProcesses bool
}

func init() {
	if len(os.Args) != 2 || os.Args[0] != guardName {
		return
	}
	descriptor, err := strconv.Atoi(os.Args[1])
	if err == nil {
		unix.CloseOnExec(descriptor)
		err = serveAsGuard(os.NewFile(uintptr(descriptor), "socket"))
	}
	if err != nil {
		os.Exit(StatusOwnFailure)
	}
	os.Exit(0)
}

// serveAsGuard starts the program that `run` sends, and returns when all its processes have exited.
func serveAsGuard(socket *os.File) error {
	// A batch system sends its signals to every process of the job.
	signal.Notify(make(chan os.Signal, 1), forwardedSignals...)
	_ = os.WriteFile("/proc/self/comm", []byte(guardName), 0) // Otherwise ps shows "exe".
	requests, answers := gob.NewDecoder(socket), gob.NewEncoder(socket)
	var p program
	if err := requests.Decode(&p); err != nil {
		return err
	}
	children := host.NewChildren()
	cmd, err := p.start(children, streams{os.Stdin, os.Stdout, os.Stderr})
	if err != nil {
		number, _ := errors.AsType[syscall.Errno](err)
		return answers.Encode(guardStarted{Error: number})
	}
	// The command stays in the process group of `run`. The guard leaves it, to survive a SIGKILL to that group.
	_, _ = unix.Setsid() // It fails only for a group's leader.
	for _, stream := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		_ = stream.Close()
	}
	// If `run` is gone, this and later answers fail, and the read below notices.
	_ = answers.Encode(guardStarted{PID: cmd.Process.Pid})
	go func() {
		var released bool
		if err := requests.Decode(&released); err != nil {
			_, _ = children.Stop(context.Background(), 0) // There is nowhere to report an error.
		}
		os.Exit(0)
	}()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			return nil
		}
		if pid == cmd.Process.Pid {
			_ = answers.Encode(guardEnded{Status: status, LeftProcesses: len(children.ReapOrphans()) > 0})
		}
	}
}

// startGuarded starts the program under a guard. It returns errNoGuard if the guard itself cannot be started.
func (c *command) startGuarded(p *program, streams streams, onExit func(exit)) error {
	guard, socket, err := c.startGuard(streams)
	if err != nil {
		return errNoGuard
	}
	guardExit := make(chan exit, 1)
	go func() {
		guardExit <- exitOf(c.Wait(guard).Sys().(syscall.WaitStatus))
		// A helper that started at the same time as the guard may also hold the other end.
		_ = socket.CloseRead()
	}()
	requests, answers := gob.NewEncoder(socket), gob.NewDecoder(socket)
	c.replaceGuard(func() {
		_ = requests.Encode(true) // The guard may have exited.
		_ = socket.Close()
	})
	_ = requests.Encode(p) // If this fails, the read fails too.
	var started guardStarted
	switch err := answers.Decode(&started); {
	case err != nil:
		// A signal that kills the guard counts as the command's. Otherwise the guard has failed, for example at a limit on threads.
		result := <-guardExit
		if !result.signalled {
			return errNoGuard
		}
		go onExit(result)
		return nil
	case started.PID == 0:
		return started.Error
	}
	process, _ := os.FindProcess(started.PID) // It never fails on Linux.
	c.process.Store(process)
	go func() {
		var ended guardEnded
		err := answers.Decode(&ended)
		result := exitOf(ended.Status)
		if err != nil {
			result = <-guardExit
		}
		result.leftProcesses = ended.LeftProcesses || err != nil
		onExit(result)
	}()
	return nil
}

func (c *command) startGuard(streams streams) (*exec.Cmd, *net.UnixConn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(pair[1])
	file := os.NewFile(uintptr(pair[0]), "socket")
	defer file.Close()
	// This copy is inherited. ExtraFiles would replace the descriptor 3 that the caller may have given the command.
	inherited, err := unix.FcntlInt(uintptr(pair[1]), unix.F_DUPFD, guardDescriptor)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(inherited)
	socket, err := net.FileConn(file)
	if err != nil {
		return nil, nil, err
	}
	guard := &exec.Cmd{Path: "/proc/self/exe", Args: []string{guardName, strconv.Itoa(inherited)}, Stdin: streams.in, Stdout: streams.out, Stderr: streams.err}
	if err := c.Start(guard); err != nil {
		return nil, nil, errors.Join(err, socket.Close())
	}
	return guard, socket.(*net.UnixConn), nil
}
