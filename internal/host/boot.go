package host

import (
	"context"
	"time"

	"github.com/shirou/gopsutil/v4/host"
)

// Boot identifies one boot of the host.
type Boot struct {
	ID string
	// Time is when the host booted, or the current time if that cannot be read.
	Time time.Time
}

// Boot returns the current boot. If the system has no boot id, the boot time is used as the id.
func (r Root) Boot(ctx context.Context) Boot {
	boot := Boot{ID: ReadText(r.Path("proc/sys/kernel/random/boot_id")), Time: time.Now()}
	if read, err := r.bootTime(ctx); err == nil {
		boot.Time = read
	}
	if boot.ID == "" {
		boot.ID = boot.Time.UTC().Format(time.RFC3339)
	}
	return boot
}

func (r Root) bootTime(ctx context.Context) (time.Time, error) {
	seconds, err := host.BootTimeWithContext(r.Context(ctx))
	return time.Unix(int64(seconds), 0), err
}
