package host

// Holder is a process that has a file open.
type Holder struct {
	PID int32
	// Name is the name that ps shows, which has at most 15 bytes.
	Name string
}
