package drm

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	// A process's descriptors are listed again after as long as it has been known, up to maxListInterval.
	// Most programs that use a GPU open it soon after they start.
	maxListInterval = time.Minute
	// maxDescriptorsPerProcess and maxDescriptorsPerSearch bound the work that users can cause.
	maxDescriptorsPerProcess = 4096
	maxDescriptorsPerSearch  = 50_000
	// maxCardDescriptors is the most descriptors of cards that are kept for one process.
	maxCardDescriptors = 128
)

// descriptor is a device file of a card that a process has open.
type descriptor struct {
	pid int
	// infoFile is its file in /proc/PID/fdinfo.
	infoFile string
	// address is the PCI address of the card, or "" if only infoFile can tell.
	address string
}

// descriptorFinder finds the processes that have a card open. All cards share one. It never calls a driver.
type descriptorFinder struct {
	root host.Root
	// minInterval makes one search serve all the cards of a collection.
	minInterval time.Duration
	// denied is true once a process could not be read for lack of rights.
	denied atomic.Bool

	mu         sync.Mutex
	searchedAt time.Time
	processes  map[string]*knownProcess
	// byAddress holds the descriptors of each card, in the order of their pids.
	byAddress map[string][]descriptor
}

type knownProcess struct {
	foundAt, nextListAt time.Time
	descriptors         []descriptor
}

// find returns the descriptors that may be of a card. It searches first, unless the last search is younger than maxAge.
func (f *descriptorFinder) find(address string, maxAge time.Duration) []descriptor {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.searchedAt) >= max(maxAge, f.minInterval) {
		f.search()
		f.searchedAt = time.Now()
	}
	return slices.Concat(f.byAddress[address], f.byAddress[""])
}

func (f *descriptorFinder) search() {
	now := time.Now()
	pids, _ := listNames(f.root.Path("proc"), -1) // Without /proc no process is seen.
	processes := make(map[string]*knownProcess, len(pids))
	for _, pid := range pids {
		if pid[0] < '0' || pid[0] > '9' {
			continue
		}
		processes[pid] = f.processes[pid]
		if processes[pid] == nil {
			processes[pid] = &knownProcess{foundAt: now}
		}
	}
	f.processes = processes

	f.byAddress = map[string][]descriptor{}
	listed := 0
	// A map's order is random, so the same processes are not left out each time that the limit is reached.
	for pid, p := range processes {
		if listed < maxDescriptorsPerSearch && !now.Before(p.nextListAt) {
			listed += f.list(pid, p)
			p.nextListAt = now.Add(min(now.Sub(p.foundAt), maxListInterval))
		}
		for _, d := range p.descriptors {
			f.byAddress[d.address] = append(f.byAddress[d.address], d)
		}
	}
	for _, descriptors := range f.byAddress {
		slices.SortFunc(descriptors, func(a, b descriptor) int { return cmp.Compare(a.pid, b.pid) })
	}
}

// list finds a process's descriptors of cards, and returns how many descriptors it read.
func (f *descriptorFinder) list(pid string, p *knownProcess) int {
	dir := f.root.Path("proc", pid)
	number, _ := strconv.Atoi(pid)
	names, err := listNames(dir+"/fd", maxDescriptorsPerProcess)
	if errors.Is(err, fs.ErrPermission) {
		f.denied.Store(true)
	}
	p.descriptors = nil
	for _, name := range names {
		target, err := os.Readlink(dir + "/fd/" + name)
		if errors.Is(err, fs.ErrPermission) {
			f.denied.Store(true)
			break
		}
		if node, ok := strings.CutPrefix(target, "/dev/dri/"); ok && len(p.descriptors) < maxCardDescriptors {
			p.descriptors = append(p.descriptors, descriptor{pid: number, infoFile: dir + "/fdinfo/" + name, address: f.addressOf(node)})
		}
	}
	// systemd keeps a copy of a display server's descriptors.
	if len(p.descriptors) > 0 && slices.Contains([]string{"systemd", "systemd-logind"}, host.ReadText(dir, "comm")) && f.root.OwnedBy(int32(number), 0) {
		p.descriptors = nil
	}
	return len(names)
}

func (f *descriptorFinder) addressOf(node string) string {
	link, _ := os.Readlink(f.root.Path(drmClass, node, "device"))
	if address := filepath.Base(link); strings.Contains(address, ":") {
		return address
	}
	return ""
}

// listNames returns up to limit names in a directory, or all with -1.
func listNames(path string, limit int) ([]string, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(limit)
}
