package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"
)

// TicksPerSecond is the unit of the times in /proc.
const TicksPerSecond = 100

// Stat is the part of a process's stat file that is used.
type Stat struct {
	Name string
	// State is the kernel's letter, such as 'R' or 'Z'.
	State                  byte
	Parent, Group, Session int32
	// User and System are CPU time in seconds.
	User, System float64
	Threads      int
	// Start is in ticks since the boot.
	Start uint64
	// Resident is in bytes.
	Resident uint64
	// waitStatus is set for a zombie.
	waitStatus uint32
}

// Stat reads a process's stat file. It is read for every process in each collection and each poll,
// and the libraries take five times as long for it.
func (r Root) Stat(pid int32) (Stat, error) {
	var page Page
	path := r.Path("proc", strconv.Itoa(int(pid)), "stat")
	text, err := page.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) && !r.HasProc() {
		// The error is not wrapped, because callers take ErrNotExist to mean that the process has exited.
		return Stat{}, fmt.Errorf("cannot read the process list: %s is not a directory", r.Path("proc"))
	}
	if err != nil {
		return Stat{}, err
	}
	// A process chooses its name, which may hold spaces and parentheses.
	nameStart, nameEnd := bytes.IndexByte(text, '(')+1, bytes.LastIndexByte(text, ')')
	// The indexes are the fields' numbers in proc_pid_stat(5).
	var fields [53]uint64
	if nameStart == 0 || nameEnd < nameStart || ParseNumbers(text[nameEnd+1:], fields[3:]) < 22 {
		return Stat{}, fmt.Errorf("%s is incomplete", path)
	}
	return Stat{
		Name: string(text[nameStart:nameEnd]), State: text[nameEnd+2],
		Parent: int32(fields[4]), Group: int32(fields[5]), Session: int32(fields[6]),
		User: float64(fields[14]) / TicksPerSecond, System: float64(fields[15]) / TicksPerSecond,
		Threads: int(fields[20]), Start: fields[22], Resident: fields[24] * uint64(os.Getpagesize()), waitStatus: uint32(fields[52]),
	}, nil
}

// ParseNumbers fills numbers from the first words of a text, and returns how many words it used.
// A word that is not an unsigned number gives 0.
func ParseNumbers(text []byte, numbers []uint64) (count int) {
	for word := range bytes.FieldsSeq(text) {
		if count == len(numbers) {
			break
		}
		numbers[count] = 0
		// ParseUint's error would be allocated.
		if '0' <= word[0] && word[0] <= '9' {
			numbers[count], _ = strconv.ParseUint(string(word), 10, 64)
		}
		count++
	}
	return count
}

// isZombie is false for a process whose main thread has exited while others still run.
func (s *Stat) isZombie() bool { return s.State == 'Z' && s.Threads <= 1 }

// firstBootTimes holds the boot time that was first read under each root. The kernel's value changes with each step
// of the wall clock, and a process's start time must not.
var firstBootTimes sync.Map

func (r Root) startTime(ctx context.Context, pid int32) (time.Time, error) {
	stat, err := r.Stat(pid)
	if err != nil {
		return time.Time{}, err
	}
	boot, known := firstBootTimes.Load(r)
	if !known {
		read, err := r.bootTime(ctx)
		if err != nil {
			return time.Time{}, err
		}
		boot, _ = firstBootTimes.LoadOrStore(r, read)
	}
	return boot.(time.Time).Add(time.Duration(stat.Start) * (time.Second / TicksPerSecond)), nil
}
