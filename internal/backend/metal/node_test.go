package metal

import (
	"os"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

func FuzzAnyOutputGivesGPUsOrAnError(f *testing.F) {
	sample, err := os.ReadFile("testdata/m1.plist")
	require.NoError(f, err)
	f.Add(sample)
	f.Add([]byte("<?xml"))
	f.Add([]byte("<plist><array><dict/><plist/></array></plist>"))
	f.Add([]byte("<plist><array><dict><key>a</key><plist/></dict></array></plist>"))
	f.Fuzz(func(t *testing.T, output []byte) {
		nodes, err := parseNodes(output)
		if err != nil {
			require.ErrorIs(t, err, errUnparsable)
		}
		assignCards(nodes, card{}, map[uint64]card{})
		for _, n := range nodes {
			g := newGPU(n)
			require.True(t, utf8.ValidString(g.identity(backend.NameIDs{}).Name))
			g.readings()
		}
	})
}
