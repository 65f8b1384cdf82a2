package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"syscall"
)

// Holders lists the processes that have a file open whose path matches, other than this process and its children.
// It fails unless it can read the descriptors of every process on the host.
func (r Root) Holders(path *regexp.Regexp) ([]Holder, error) {
	if !r.InHostPIDNamespace() {
		return nil, errors.New("the collector is not in the host's pid namespace")
	}
	if _, err := r.info(1); err != nil && r.inOwnPIDNamespace() {
		return nil, errors.New("the hidepid option of /proc hides processes from the collector")
	}
	processes, err := r.Scan().list()
	if err != nil {
		return nil, err
	}
	self := r.Self()
	var holders []Holder
	for i := range processes {
		pid := processes[i].pid
		dir := r.Path("proc", strconv.Itoa(int(pid)))
		holds, err := hasMatchingDescriptor(dir+"/fd", path)
		if !holds && err == nil {
			continue
		}
		if info, infoErr := r.info(pid); pid == self || (infoErr == nil && info.parent == self) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%w: the collector needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH", err)
		}
		holders = append(holders, Holder{PID: pid, Name: ReadText(dir, "comm")})
	}
	return holders, nil
}

func hasMatchingDescriptor(dir string, path *regexp.Regexp) (bool, error) {
	descriptors, err := os.ReadDir(dir)
	if err != nil {
		return false, ignoreIfGone(err)
	}
	for _, descriptor := range descriptors {
		target, err := os.Readlink(dir + "/" + descriptor.Name())
		if err := ignoreIfGone(err); err != nil {
			return false, err
		}
		if path.MatchString(target) {
			return true, nil
		}
	}
	return false, nil
}

// ignoreIfGone returns nil for the error of a process that has exited, or of a descriptor that was closed.
func ignoreIfGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return nil
	}
	return err
}
