// Package locate finds a collector's socket.
package locate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// Sockets is where a collector may be, in the order to try.
type Sockets []string

// Defaults is this user's own socket, and then the system's.
func Defaults() Sockets {
	if runtime.GOOS != "linux" {
		return Sockets{client.DefaultSocket()}
	}
	return slices.Compact(Sockets{client.DefaultSocket(), client.SystemSocket})
}

// First returns the first socket that something listens on.
func (s Sockets) First(ctx context.Context) (string, error) {
	var problems []string
	for _, socket := range s {
		conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		if err == nil {
			return socket, conn.Close()
		}
		if call, ok := errors.AsType[*os.SyscallError](err); ok {
			err = call.Err
		}
		problems = append(problems, fmt.Sprintf("%s (%v)", socket, err))
	}
	return "", fmt.Errorf("no collector answers at %s", strings.Join(problems, " or "))
}
