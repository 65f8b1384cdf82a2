package probe

import (
	"encoding/binary"
	"os"
)

// positionDescriptor is where a probe finds its position file: the first descriptor after the standard three.
const positionDescriptor = 3

// position is a number in a file that the probe and its parent both have open. Writing it does not wake the
// parent, and it survives a crash. The file is nil on a system that has no anonymous files in memory.
type position struct{ file *os.File }

// write empties the file if it fails, as under a limit on file size, so that the parent does not read an earlier number.
func (p position) write(number int) (ok bool) {
	var encoded [8]byte
	binary.NativeEndian.PutUint64(encoded[:], uint64(number))
	_, err := p.file.WriteAt(encoded[:], 0)
	if err != nil {
		_ = p.file.Truncate(0) // Nothing else can be done.
	}
	return err == nil
}

func (p position) read() (number int, ok bool) {
	var encoded [8]byte
	_, err := p.file.ReadAt(encoded[:], 0)
	return int(binary.NativeEndian.Uint64(encoded[:])), err == nil
}
