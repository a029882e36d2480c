package p2p

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCrossedDialsMakeOneLinkThatLosesNothing(t *testing.T) {
	t.Parallel()
	nodes := startMesh(t, 8)
	for i, a := range nodes {
		for _, b := range nodes[:i] {
			exchange(a, b, b.key.String()+a.key.String())
			require.Equal(t, 1, a.linkEvents(b.key))
			require.Equal(t, 1, b.linkEvents(a.key))
			require.Len(t, a.host.Network().ConnsToPeer(b.host.ID()), 1)
		}
	}
}
