// Command devicehealth shows and checks device health, controls a collector, and watches commands. A collector
// that was built without cgo also runs it as its probe process.
package main

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/locate"
)

// version is set by the linker in a release build.
var version string

func main() {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	tool := &cli.Tool{Version: version, Sockets: locate.Defaults(), In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	os.Exit(tool.Execute(context.Background(), os.Args[1:]))
}
