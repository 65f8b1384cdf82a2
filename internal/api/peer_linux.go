package api

import "golang.org/x/sys/unix"

const hasPeerCredentials = true

func socketPeer(fd int) (peer, error) {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return peer{}, err
	}
	return peer{uid: credentials.Uid, pid: credentials.Pid}, nil
}
