package host

import (
	"os"
	"regexp"
	"strings"
)

// hiddenError means that a search found nothing, but that this process may not see everything that it searched.
type hiddenError string

func (e hiddenError) Error() string { return string(e) }

func (hiddenError) Unwrap() error { return os.ErrPermission }

const (
	errProcessesHidden = hiddenError("other users' processes are hidden from this user: " +
		"add the user to the group in the gid option of /proc, or remove hidepid or ProtectProc")
	errExecutablesHidden = hiddenError("this user may not read the executable's path of other users' processes: " +
		"select the process by its name, arguments or cgroup, or give the collector CAP_SYS_PTRACE")
)

// privateTmpMount matches the line in mountinfo for a directory that systemd's PrivateTmp has replaced.
var privateTmpMount = regexp.MustCompile(`/systemd-private-\S+/tmp (/tmp|/var/tmp) `)

// checkNotInPrivateTmp returns an error if a file seems to be missing only because this process has its own directory there.
func checkNotInPrivateTmp(r Root, name string) error {
	if !strings.Contains(name, "/tmp/") {
		return nil
	}
	for _, match := range privateTmpMount.FindAllStringSubmatch(ReadText(r.Path("proc/self/mountinfo")), -1) {
		if strings.HasPrefix(name, match[1]+"/") {
			return hiddenError("the collector's PrivateTmp setting hides " + name + ": move the file out of " + match[1])
		}
	}
	return nil
}
