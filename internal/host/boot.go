package host

import (
	"context"
	"time"

	"github.com/shirou/gopsutil/v4/host"
)

// Boot is one run of the host.
type Boot struct {
	ID string
	// Time is now, where the system does not say.
	Time time.Time
}

// Boot returns the present one. Where it has no id, its time stands for one.
func (r Root) Boot(ctx context.Context) Boot {
	boot := Boot{ID: ReadText(r.Path("proc/sys/kernel/random/boot_id")), Time: time.Now()}
	if seconds, err := host.BootTimeWithContext(r.Context(ctx)); err == nil {
		boot.Time = time.Unix(int64(seconds), 0)
	}
	if boot.ID == "" {
		boot.ID = boot.Time.UTC().Format(time.RFC3339)
	}
	return boot
}
