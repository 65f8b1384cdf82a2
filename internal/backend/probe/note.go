package probe

import (
	"encoding/binary"
	"os"
)

// noteDescriptor is where a probe finds its note: the first after the standard three.
const noteDescriptor = 3

// note is a number in a file that both sides have open. Writing it wakes nobody,
// and it outlasts a crash. It is nil where the system has no file in memory.
type note struct{ file *os.File }

func (n note) write(number int) {
	var encoded [8]byte
	binary.NativeEndian.PutUint64(encoded[:], uint64(number))
	_, _ = n.file.WriteAt(encoded[:], 0) // The parent then goes by the messages alone.
}

func (n note) read() (number int, ok bool) {
	var encoded [8]byte
	_, err := n.file.ReadAt(encoded[:], 0)
	return int(binary.NativeEndian.Uint64(encoded[:])), err == nil
}
