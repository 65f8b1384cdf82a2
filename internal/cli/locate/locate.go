// Package locate finds the socket of a running collector.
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

// Sockets lists the paths where a collector may listen, in the order to try them.
type Sockets []string

// Defaults returns the current user's socket, followed on Linux by the system socket.
func Defaults() Sockets {
	if runtime.GOOS != "linux" {
		return Sockets{client.DefaultSocket()}
	}
	return slices.Compact(Sockets{client.DefaultSocket(), client.SystemSocket})
}

// First returns the first socket that accepts a connection.
func (s Sockets) First(ctx context.Context) (string, error) {
	var problems []string
	for _, socket := range s {
		conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		if err == nil {
			return socket, conn.Close()
		}
		if syscallErr, ok := errors.AsType[*os.SyscallError](err); ok {
			err = syscallErr.Err
		}
		problems = append(problems, fmt.Sprintf("%s (%v)", socket, err))
	}
	return "", fmt.Errorf("no collector answers at %s", strings.Join(problems, " or "))
}
