package host

import (
	"errors"
	"fmt"
	"path"
	"regexp"
)

// Selector selects the processes that match all of its fields that are set.
type Selector struct {
	// PIDFile is a file that holds a pid.
	PIDFile string `mapstructure:"pid_file"`
	// Executable is a program's name, or its full path.
	Executable string `mapstructure:"executable"`
	// Arguments is searched for in the command line, whose words are joined by spaces.
	Arguments *regexp.Regexp `mapstructure:"arguments"`
	// User is the name or uid of the user that started the process.
	User User `mapstructure:"user"`
	// Cgroup is a cgroup that the process is in or under, such as /system.slice/trainer.service.
	Cgroup string `mapstructure:"cgroup"`
}

// Validate implements the Collector's configuration check.
func (s *Selector) Validate() error {
	if *s == (Selector{}) {
		return errors.New("an empty selector selects nothing: give pid_file, executable, arguments, user or cgroup")
	}
	if s.Cgroup != "" && (!path.IsAbs(s.Cgroup) || path.Clean(s.Cgroup) == "/") {
		return fmt.Errorf("cgroup is %q: give a path below the root of the hierarchy, such as /system.slice/trainer.service", s.Cgroup)
	}
	return nil
}
