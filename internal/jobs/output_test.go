package jobs

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheWarningsOfFrameworksAreNotProgress(t *testing.T) {
	for line, want := range map[string]bool{
		"W0624 12:52:07.296000 1234 torch/distributed/elastic/rendezvous/dynamic_rendezvous.py:1341] The node has failed to send a keep-alive": false,
		"[rank1]:W0624 12:52:07.296000 1234 torch/distributed/utils.py:12] Retrying":                                                           false,
		"2025-06-24 12:52:07.296000: E xla/service/rendezvous.cc:38] This thread has been waiting for 10 seconds and may be stuck":             false,
		"I0624 12:52:07.296000 1234 train.py:70] step 21":                                                                                      true,
	} {
		assert.Equal(t, want, (&outputs{}).isProgress([]byte(line)), line)
	}
}
