package host

import (
	"iter"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Limits holds the resource limits of a process's cgroups. An unlimited resource is +Inf.
type Limits struct {
	CPUs   float64
	Memory float64
}

// Limits returns the lowest limits of a process's cgroups and all their ancestors,
// under cgroup v1, v2 or both.
func (r Root) Limits(pid int32) Limits {
	limits := Limits{CPUs: math.Inf(1), Memory: math.Inf(1)}
	for controllers, group := range r.cgroups(pid) {
		for ; ; group = path.Dir(group) {
			limits.tighten(r.Path("sys/fs/cgroup", controllers, group), controllers)
			if group == "/" {
				break
			}
		}
	}
	return limits
}

// cgroups is allCgroups without the paths outside this process's cgroup namespace, whose files are not visible.
func (r Root) cgroups(pid int32) iter.Seq2[string, string] {
	return func(yield func(controllers, group string) bool) {
		for controllers, group := range r.allCgroups(pid) {
			if !strings.HasPrefix(group, "/..") && !yield(controllers, group) {
				return
			}
		}
	}
}

// allCgroups yields a process's cgroup in each hierarchy, with that hierarchy's controllers.
func (r Root) allCgroups(pid int32) iter.Seq2[string, string] {
	return parseCgroups(ReadText(r.cgroupFile(pid)))
}

func (r Root) cgroupFile(pid int32) string { return r.Path("proc", strconv.Itoa(int(pid)), "cgroup") }

func parseCgroups(text string) iter.Seq2[string, string] {
	return func(yield func(controllers, group string) bool) {
		for line := range strings.Lines(text) {
			parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
			if len(parts) == 3 && path.IsAbs(parts[2]) && !yield(parts[1], parts[2]) {
				return
			}
		}
	}
}

// cgroupMatcher returns a function that reports whether a cgroup is the wanted one or is under it.
// The root cgroup matches nothing, because it contains every process.
func cgroupMatcher(wanted string) func(group string) bool {
	wanted = path.Clean(strings.TrimPrefix(wanted, "/sys/fs/cgroup"))
	return func(group string) bool {
		rest, found := strings.CutPrefix(group, wanted)
		return found && wanted != "/" && (rest == "" || rest[0] == '/')
	}
}

// frozen reports whether a process's cgroup is frozen, as in a paused container or a suspended job.
func (r Root) frozen(pid int32) bool {
	for controllers, group := range r.cgroups(pid) {
		dir := r.Path("sys/fs/cgroup", controllers, group)
		if (controllers == "" && strings.Contains(ReadText(dir+"/cgroup.events"), "frozen 1")) ||
			(controllers == "freezer" && strings.HasPrefix(ReadText(dir+"/freezer.state"), "FR")) {
			return true
		}
	}
	return false
}

// tighten lowers the limits to those of one cgroup. controllers is empty for cgroup v2.
func (l *Limits) tighten(dir, controllers string) {
	read := func(name string) string { return ReadText(path.Join(dir, name)) }
	switch v1 := strings.Split(controllers, ","); {
	case controllers == "":
		quota, period, _ := strings.Cut(read("cpu.max"), " ")
		l.CPUs = min(l.CPUs, cpuQuota(quota, period), countCPUs(read("cpuset.cpus.effective")))
		l.Memory = min(l.Memory, parseLimit(read("memory.max")))
	case slices.Contains(v1, "cpu"):
		l.CPUs = min(l.CPUs, cpuQuota(read("cpu.cfs_quota_us"), read("cpu.cfs_period_us")))
	case slices.Contains(v1, "cpuset"):
		l.CPUs = min(l.CPUs, countCPUs(read("cpuset.effective_cpus")))
	case slices.Contains(v1, "memory"):
		l.Memory = min(l.Memory, parseLimit(read("memory.limit_in_bytes")))
	}
}

// parseLimit returns +Inf for "max", -1 and the empty text of a missing file.
func parseLimit(text string) float64 {
	if value, err := strconv.ParseFloat(text, 64); err == nil && value > 0 {
		return value
	}
	return math.Inf(1)
}

func cpuQuota(quota, period string) float64 {
	if per := parseLimit(period); !math.IsInf(per, 1) {
		return parseLimit(quota) / per
	}
	return math.Inf(1)
}

// countCPUs counts the CPUs in a list such as "0-3,8".
func countCPUs(list string) float64 {
	count := 0
	for span := range strings.SplitSeq(list, ",") {
		first, last, _ := strings.Cut(span, "-")
		from, err := strconv.Atoi(first)
		if err != nil {
			return math.Inf(1)
		}
		to, _ := strconv.Atoi(last)
		count += max(to-from, 0) + 1
	}
	return float64(count)
}
