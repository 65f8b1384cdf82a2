//go:build !linux && !darwin

package api

import "errors"

const knowsPeers = false

func peerAt(int) (peer, error) { return peer{}, errors.ErrUnsupported }
