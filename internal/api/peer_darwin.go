package api

import "golang.org/x/sys/unix"

const hasPeerCredentials = true

func socketPeer(fd int) (peer, error) {
	credentials, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return peer{}, err
	}
	pid, _ := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return peer{uid: credentials.Uid, pid: int32(max(pid, 0))}, nil
}
