//go:build !linux && !darwin

package api

import "errors"

const hasPeerCredentials = false

func socketPeer(int) (peer, error) { return peer{}, errors.ErrUnsupported }
