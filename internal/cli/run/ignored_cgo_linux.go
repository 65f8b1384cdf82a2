package run

/*
#include <signal.h>

static unsigned long long ignored;

// This runs before the Go runtime, which replaces most ignored signals with its own handler.
__attribute__((constructor)) static void record_ignored(void) {
	for (int number = 1; number <= 64; number++) {
		struct sigaction action;
		if (sigaction(number, 0, &action) == 0 && action.sa_handler == SIG_IGN) {
			ignored |= 1ULL << (number - 1);
		}
	}
}

static int was_ignored(int number) { return (ignored >> (number - 1)) & 1; }
*/
import "C"

import "syscall"

// ignoredAtStart reports whether this process was started with a signal ignored.
func ignoredAtStart(signal syscall.Signal) bool { return C.was_ignored(C.int(signal)) != 0 }
