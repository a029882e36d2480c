package procnet_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
)

func TestProxiesCarryEveryLink(t *testing.T) {
	binary, err := procnet.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	n, err := procnet.Start(ctx, procnet.Options{Binary: binary, Dir: t.TempDir(), Proxied: true})
	require.NoError(t, err)
	defer n.Close()
	require.Len(t, n.Links(), 12)
	require.Len(t, n.Between(0, 1), 2)

	n.Around(3).Cut()
	_, err = n.Nodes[3].AwaitStatus(ctx, func(s *client.Status) bool { return s.Peers == 0 })
	require.NoError(t, err)
	key, err := keyfile.LoadKey(n.AccountKey(0), keyfile.Account, nil)
	require.NoError(t, err)
	receipt, err := client.NewSender(n.Nodes[1].Client, key).Send(ctx, load.Ops(accounts.Mint(1)))
	require.NoError(t, err)
	status, err := n.Nodes[3].Client.Status(ctx)
	require.NoError(t, err)
	require.Zero(t, status.Height, "a block got round the cut")

	n.Nodes[2].Kill()
	require.Len(t, n.Live(), 3)
	n.Around(3).Heal()
	require.NoError(t, n.Start(ctx))
	height, err := n.Agree(ctx)
	require.NoError(t, err)
	require.Equal(t, receipt.Height, height)
}
