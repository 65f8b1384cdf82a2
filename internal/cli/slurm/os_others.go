//go:build !unix

package slurm

import "time"

func lock(string, time.Duration) (unlock func(), acquired bool) { return func() {}, true }

// Syslog does nothing on this system, on which Slurm does not run.
func Syslog(string) {}
