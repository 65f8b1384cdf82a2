package host

import (
	"iter"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Limits is what a process's cgroups allow it. What they do not limit is +Inf.
type Limits struct {
	CPUs   float64
	Memory float64
}

// Limits returns the tightest limits on the way from a process's cgroups up to
// their roots, under cgroup v1, v2 or both.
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

// cgroups leaves out a path that climbs out of our cgroup namespace: it names no files that we can see.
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
	return func(yield func(controllers, group string) bool) {
		for line := range strings.Lines(ReadText(r.Path("proc", strconv.Itoa(int(pid)), "cgroup"))) {
			parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
			if len(parts) == 3 && path.IsAbs(parts[2]) && !yield(parts[1], parts[2]) {
				return
			}
		}
	}
}

func (r Root) inCgroup(pid int32, wanted string) bool {
	wanted = path.Clean(strings.TrimPrefix(wanted, "/sys/fs/cgroup")) + "/"
	for _, group := range r.cgroups(pid) {
		if strings.HasPrefix(group+"/", wanted) && wanted != "//" {
			return true
		}
	}
	return false
}

// frozen reports whether a process's cgroup is frozen, as a paused container's or a suspended job's is.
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

// tighten reads one cgroup. That of version 2 has no list of controllers.
func (l *Limits) tighten(dir, controllers string) {
	read := func(name string) string { return ReadText(path.Join(dir, name)) }
	switch v1 := strings.Split(controllers, ","); {
	case controllers == "":
		quota, period, _ := strings.Cut(read("cpu.max"), " ")
		l.CPUs = min(l.CPUs, share(quota, period), countCPUs(read("cpuset.cpus.effective")))
		l.Memory = min(l.Memory, limit(read("memory.max")))
	case slices.Contains(v1, "cpu"):
		l.CPUs = min(l.CPUs, share(read("cpu.cfs_quota_us"), read("cpu.cfs_period_us")))
	case slices.Contains(v1, "cpuset"):
		l.CPUs = min(l.CPUs, countCPUs(read("cpuset.effective_cpus")))
	case slices.Contains(v1, "memory"):
		l.Memory = min(l.Memory, limit(read("memory.limit_in_bytes")))
	}
}

// limit takes "max", -1 and a missing file for no limit.
func limit(text string) float64 {
	if value, err := strconv.ParseFloat(text, 64); err == nil && value > 0 {
		return value
	}
	return math.Inf(1)
}

func share(quota, period string) float64 {
	if per := limit(period); !math.IsInf(per, 1) {
		return limit(quota) / per
	}
	return math.Inf(1)
}

// countCPUs counts a list such as "0-3,8".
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
