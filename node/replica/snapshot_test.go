package replica

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
)

// transfer is a replica at genesis, and a donor with some 6 MB of state that plays all its peers.
type transfer struct {
	*rig
	donor *rig
	// tamper sees each reply of a member, and may change or drop it.
	tamper func(member int, reply *Message) *Message
}

func newTransfer(t *testing.T) *transfer {
	x := &transfer{rig: newRig(t, 1, pool.DefaultLimits()), donor: newRig(t, 2, pool.DefaultLimits())}
	for block := range 20 {
		var txs chain.Txs
		for nonce := 5 * block; len(txs) < 5; nonce++ {
			txs = append(txs, network.Tx(network.Accounts[0], uint64(nonce), accounts.Put([]byte{byte(nonce)}, make([]byte, 60_000))))
		}
		x.donor.commit(txs...)
	}
	return x
}

func (x *transfer) until(done func() bool) {
	x.t.Helper()
	head := x.donor.cfg.Ledger.Head()
	for range 1000 {
		if done() {
			return
		}
		x.pass(timeout / 16)
		for _, member := range []int{0, 2, 3} {
			x.take(member, x.donor.message(&Beacon{Clock: x.clock.Wall, Voting: true}))
		}
		for _, send := range x.flush().Sends {
			reply := x.donor.Serve(keyOf(1), send.Message)
			if _, wanted := send.Message.Payload.(*WantSnapshot); wanted {
				reply = x.donor.message(&Snapshot{Head: *head})
			}
			for _, member := range []int{0, 2, 3} {
				if reply == nil || !slices.Contains(send.To, keyOf(member)) {
					continue
				}
				if told := x.tamper(member, overTheWire(x.t, reply)); told != nil {
					x.take(member, told)
				}
			}
		}
	}
	require.Fail(x.t, "the transfer is stuck", x.log.String())
}

func (x *transfer) historyIsWhole() bool {
	_, _, wanted := x.cfg.Ledger.Gap()
	return x.height() > 0 && !wanted
}

func TestASnapshotResumesAfterACrashAndGetsPastALiar(t *testing.T) {
	x, chunks, lies := newTransfer(t), map[WantChunk]int{}, 0
	x.tamper = func(member int, reply *Message) *Message {
		switch payload := reply.Payload.(type) {
		case *Blocks:
			return nil
		case *Chunk:
			if member != 0 {
				chunks[payload.WantChunk]++
				return reply
			}
			data := reply.Append(nil)
			data[len(data)-1]++
			lie, err := codec.Decode[Message](data)
			require.NoError(t, err)
			lies++
			return lie
		case *History:
			if member == 0 {
				payload.Blocks[0].Results[0].Code++
			}
		}
		return reply
	}
	x.until(func() bool { return x.Status().Snapshot > 0.1 })
	progress := x.Status().Snapshot
	require.Less(t, progress, 1.0)
	require.Positive(t, lies)

	x.cfg.Ledger.SetVoteRecord(0, nil) // any sync saves the chunks before it
	require.NoError(t, x.cfg.Ledger.Sync())
	x.disk.Crash()
	x.start()
	require.Equal(t, progress, x.Status().Snapshot)

	x.until(x.historyIsWhole)
	require.Equal(t, x.donor.cfg.Ledger.Head().Header, x.cfg.Ledger.Head().Header)
	require.Contains(t, x.log.String(), "node0 sent a false piece of a snapshot")
	require.Contains(t, x.log.String(), "older blocks were refused")
	for want, times := range chunks {
		require.Equal(t, 1, times, "%v was fetched again", want)
	}
}

func TestHistoryIsCheckedOnlyIfItWasAskedFor(t *testing.T) {
	x, asked := newTransfer(t), -1
	var withheld *Message
	x.tamper = func(member int, reply *Message) *Message {
		switch reply.Payload.(type) {
		case *Blocks:
			return nil
		case *History:
			asked, withheld = member, reply
			return nil
		}
		return reply
	}
	x.until(func() bool { return withheld != nil })
	require.Equal(t, 0, asked)
	for _, member := range []int{3, 0} {
		x.take(member, withheld)
		_, last, _ := x.cfg.Ledger.Gap()
		require.Equal(t, member == asked, last < x.height())
	}
}
