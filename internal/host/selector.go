package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"
	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Selector picks the processes that match all that it gives.
type Selector struct {
	// PIDFile is a file that holds a pid.
	PIDFile string `mapstructure:"pid_file"`
	// Executable is a program's name, or its full path.
	Executable string `mapstructure:"executable"`
	// Arguments is searched for in the command line, whose words are joined by spaces.
	Arguments *regexp.Regexp `mapstructure:"arguments"`
	// User is the name or number of the user that started the process.
	User User `mapstructure:"user"`
	// Cgroup is a cgroup that the process is in or under, such as /system.slice/trainer.service.
	Cgroup string `mapstructure:"cgroup"`
}

// User is a user's name or number.
type User string

// UnmarshalScalar takes a number as well as a name.
func (u *User) UnmarshalScalar(value confmap.ScalarValue) error {
	return validate.NumberOrText(value, (*string)(u))
}

// ID returns the user's number.
func (u User) ID() (uint32, error) {
	number := string(u)
	if found, err := user.Lookup(number); err == nil {
		number = found.Uid
	}
	id, err := strconv.ParseUint(number, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("there is no user %q here: give a name that exists, or a number", string(u))
	}
	return uint32(id), nil
}

// Validate implements the Collector's configuration check.
func (u User) Validate() error {
	if u == "" {
		return nil
	}
	_, err := u.ID()
	return err
}

// Validate implements the Collector's configuration check.
func (s *Selector) Validate() error {
	if *s == (Selector{}) {
		return errors.New("it selects nothing: give pid_file, executable, arguments, user or cgroup")
	}
	if s.Cgroup != "" && (!path.IsAbs(s.Cgroup) || path.Clean(s.Cgroup) == "/") {
		return fmt.Errorf("cgroup is %q: give a path below the root of the hierarchy, such as /system.slice/trainer.service", s.Cgroup)
	}
	return nil
}

// Find returns the pids that match, in rising order.
func (r Root) Find(ctx context.Context, s *Selector) ([]int32, error) {
	candidates, err := s.candidates(r.Context(ctx))
	if err != nil {
		return nil, err
	}
	return r.matching(ctx, s, candidates...)
}

// matching returns those of some pids that match all but the selector's pid file.
func (r Root) matching(ctx context.Context, s *Selector, candidates ...int32) (pids []int32, err error) {
	ctx = r.Context(ctx)
	var uid uint32
	if s.User != "" {
		if uid, err = s.User.ID(); err != nil {
			return nil, err
		}
	}
	for _, pid := range candidates {
		if p := (&process.Process{Pid: pid}); s.matchesProgram(ctx, p) &&
			(s.User == "" || ownedBy(ctx, p, uid)) && (s.Cgroup == "" || r.inCgroup(pid, s.Cgroup)) {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

func (s *Selector) candidates(ctx context.Context) ([]int32, error) {
	if s.PIDFile == "" {
		return process.PidsWithContext(ctx)
	}
	// The file may be anyone's, so it may be a FIFO, or endless.
	file, err := os.OpenFile(s.PIDFile, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", s.PIDFile)
	}
	var pid int32
	if _, err := fmt.Fscan(io.LimitReader(file, 64), &pid); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil || pid <= 0 {
		return nil, fmt.Errorf("%s does not begin with a pid", s.PIDFile)
	}
	return []int32{pid}, nil
}

func (s *Selector) matchesProgram(ctx context.Context, p *process.Process) bool {
	if s.Executable != "" && !runs(ctx, p, s.Executable) {
		return false
	}
	if s.Arguments == nil {
		return true
	}
	line, err := p.CmdlineWithContext(ctx)
	return err == nil && s.Arguments.MatchString(line)
}

// runs takes the name that ps shows, or a path: that of the file, which only its
// user may see, or the one that the program was started by.
func runs(ctx context.Context, p *process.Process, executable string) bool {
	if !strings.ContainsRune(executable, filepath.Separator) {
		name, _ := p.NameWithContext(ctx)
		return name == executable
	}
	if path, _ := p.ExeWithContext(ctx); strings.TrimSuffix(path, " (deleted)") == executable {
		return true
	}
	words, _ := p.CmdlineSliceWithContext(ctx)
	return len(words) > 0 && words[0] == executable
}

func ownedBy(ctx context.Context, p *process.Process, uid uint32) bool {
	uids, err := p.UidsWithContext(ctx)
	return err == nil && len(uids) > 0 && uids[0] == uid
}
