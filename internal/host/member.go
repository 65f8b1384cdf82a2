package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/process"
)

// Member is what decides which job a process belongs to.
type Member struct {
	Instance
	Parent, Group int32
	// UID is the user who started the process.
	UID uint32
	// Name is the name that ps shows.
	Name string
	// Cgroups is the content of the process's cgroup file.
	Cgroups string
}

// Member describes a running process. It reads no file that blocks while the process hangs in a driver.
func (r Root) Member(pid int32) (Member, error) {
	info, err := r.info(pid)
	if err != nil {
		return Member{}, err
	}
	uids, err := (&process.Process{Pid: pid}).UidsWithContext(r.Context(context.Background()))
	if len(uids) == 0 {
		return Member{}, fmt.Errorf("cannot read the user of process %d: %w", pid, cmp.Or(err, os.ErrNotExist))
	}
	return Member{
		Instance: info.Instance, Parent: info.parent, Group: info.group, UID: uids[0],
		Name: ReadText(r.Path("proc", fmt.Sprint(pid), "comm")), Cgroups: ReadText(r.cgroupFile(pid)),
	}, nil
}

// InUserCgroup reports whether the process is under a user's own systemd, where that user can give a cgroup any name.
func (m *Member) InUserCgroup() bool { return strings.Contains(m.Cgroups, "/user@") }

// Trees returns those of the given processes that still run, and all their descendants, oldest first.
func (r Root) Trees(roots []Instance) []Instance {
	tree := treeOf(roots)
	tree.refresh(r, r.Scan)
	return slices.SortedFunc(maps.Keys(tree), func(a, b Instance) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.PID, b.PID)) })
}

// Runs reports whether a process is still running.
func (r Root) Runs(process Instance) bool {
	_, err := r.currentInfo(process)
	return err == nil
}

// Suspended reports whether the job that has these processes is suspended as a whole.
func (r Root) Suspended(members []Instance) bool { return treeOf(members).suspended(r) }

func treeOf(members []Instance) processTree {
	tree := processTree{}
	for _, member := range members {
		tree.add(member)
	}
	return tree
}
