package ledger_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/chain/chaintest"
	"github.com/tagma-ledger/tagma/ledger/disk"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
)

func edit(t *testing.T, d disk.Disk, change func(*disk.Batch)) {
	var batch disk.Batch
	change(&batch)
	require.NoError(t, d.Write(&batch, disk.Synced))
}

func bytesHeld(t *testing.T, d disk.Disk) (size int) {
	require.NoError(t, d.Scan(nil, nil, disk.Ascending, func(key, value []byte) bool {
		size += len(key) + len(value)
		return true
	}))
	return size
}

func TestOpenNamesWhatDoesNotMatch(t *testing.T) {
	f := newFixture(t, ledger.Options{})
	open := func(d disk.Disk, genesis *chain.Genesis) error {
		_, err := ledger.Open(d, genesis, f.app, f.options)
		return err
	}
	require.ErrorIs(t, open(memdisk.New(), f.net.Genesis), ledger.ErrEmpty)
	require.ErrorIs(t, ledger.Create(f.disk, f.net.Genesis, f.app), ledger.ErrExists)

	other := chaintest.New(chaintest.Options{Name: "other"})
	require.ErrorContains(t, open(f.disk, other.Genesis), f.net.Hash.String()+", and the genesis file has hash "+other.Hash.String())
	other.Genesis.Application.Name = "chess"
	require.ErrorContains(t, open(f.disk, other.Genesis), `application "chess"`)

	edit(t, f.disk, func(b *disk.Batch) { b.DeleteRange([]byte("s"), []byte("s\x80")) })
	require.ErrorIs(t, open(f.disk, f.net.Genesis), ledger.ErrDamaged)
	edit(t, f.disk, func(b *disk.Batch) { b.Set([]byte("0"), []byte{0, 0, 0, 2}) })
	require.ErrorContains(t, open(f.disk, f.net.Genesis), "format version 2")
}

// countingDisk counts writes and their bytes.
type countingDisk struct {
	*memdisk.Disk
	writes, bytes int
}

func (d *countingDisk) Write(batch *disk.Batch, durability disk.Durability) error {
	d.writes, d.bytes = d.writes+1, d.bytes+batch.Size()
	return d.Disk.Write(batch, durability)
}

func TestAVoteAndItsBlockCostTwoWritesAndOneBody(t *testing.T) {
	d := &countingDisk{Disk: memdisk.New()}
	f := found(t, chaintest.New(chaintest.Options{Accounts: 2}), accounts.New(), d, ledger.Options{})
	d.writes, d.bytes = 0, 0
	p := f.propose(f.net.Tx(f.net.Accounts[0], 0, accounts.Put([]byte("k"), make([]byte, 50_000))))
	f.KeepBody(p)
	f.KeepBody(p)
	f.SetVoteRecord(0, []byte("vote"))
	require.NoError(t, f.Sync())
	f.stage(p)
	require.NoError(t, f.Sync())
	require.NoError(t, f.Sync())
	require.Equal(t, 2, d.writes)
	require.Less(t, d.bytes, 52_000)
}

func TestBodiesAreKeptUntilTheirHeightOrEpochEnds(t *testing.T) {
	f, rng := newFixture(t, ledger.Options{}), newRand(1)
	var rivals []*chain.Proposal
	for i := range 50 {
		rivals = append(rivals, f.propose(f.mixed(rng, 1+i*i/10)...))
		f.KeepBody(rivals[i])
	}
	later := chain.NewProposal(0, 9, 0, f.mixed(rng, 1))
	f.KeepBody(later)
	has := func(p *chain.Proposal) bool {
		body, ok := f.Body(p.Height, p.Digest())
		return ok && slices.Equal(body.Append(nil), p.Append(nil))
	}
	lacks := func(p *chain.Proposal) bool { return !has(p) }
	for _, step := range []func(){func() {}, func() { require.NoError(t, f.Sync()) }, func() { f.crash(0) }} {
		step()
		require.False(t, slices.ContainsFunc(rivals, lacks))
	}
	f.stage(rivals[0])
	require.NoError(t, f.Sync())
	f.crash(0)
	require.False(t, slices.ContainsFunc(rivals[1:], has))
	require.True(t, has(rivals[0]) && has(later))
	require.Less(t, bytesHeld(t, f.disk), 10_000)

	f.changeCharter()
	require.False(t, has(later))
	f.crash(0)
	require.False(t, has(later))
}

func TestVoteRecordIsDurableOnlyAfterSync(t *testing.T) {
	f := newFixture(t, ledger.Options{})
	record := func() []any {
		epoch, bytes, found := f.VoteRecord()
		return []any{int(epoch), string(bytes), found}
	}
	require.Equal(t, []any{0, "", false}, record())
	f.SetVoteRecord(3, nil)
	require.NoError(t, f.Sync())
	f.SetVoteRecord(4, []byte("lost"))
	require.Equal(t, []any{4, "lost", true}, record())
	f.crash(9)
	require.Equal(t, []any{3, "", true}, record())
	f.DeleteVoteRecord()
	require.NoError(t, f.Sync())
	f.crash(0)
	require.Equal(t, []any{0, "", false}, record())
}

func TestEvidenceIsBoundedPerMember(t *testing.T) {
	f := newFixture(t, ledger.Options{})
	offence := func(seat chain.Seat, height int, second byte) chain.Evidence {
		vote := func(digest byte) chain.Vote {
			return f.net.Vote(f.net.Committee, seat, chain.Statement{Kind: chain.Prepare, Height: chain.Height(height), Digest: crypto.Hash{digest}})
		}
		return chain.NewEvidence(f.net.Members[seat].BLSKey, vote(5), vote(second))
	}
	for height := range ledger.MaxEvidencePerMember + 3 {
		require.Equal(t, height < ledger.MaxEvidencePerMember, f.AddEvidence(offence(0, height, 6)))
	}
	require.True(t, f.AddEvidence(offence(1, 0, 6)))
	require.Empty(t, f.View().Evidence())
	require.NoError(t, f.Sync())
	require.Len(t, f.View().Evidence(), ledger.MaxEvidencePerMember+1)
	f.crash(0)
	require.False(t, f.AddEvidence(offence(1, 0, 6)))
	require.False(t, f.AddEvidence(offence(1, 0, 4)), "a third vote in the same place")
	require.Equal(t, offence(1, 0, 6), f.View().Evidence()[ledger.MaxEvidencePerMember])
}

func TestAFailedReadIsNoResultAndStopsEverything(t *testing.T) {
	f, broken := newFixture(t, ledger.Options{StateMemoryBytes: 1}), errors.New("unreadable")
	d := f.disk.(*memdisk.Disk)
	d.Fail(broken)
	p := f.propose(f.net.Transfer(0, 1, 0, 1))
	_, err := f.Execute(p)
	require.ErrorIs(t, err, broken)

	d.Crash() // the disk works again
	_, err = f.Execute(p)
	require.ErrorIs(t, err, broken)
	require.ErrorIs(t, f.Sync(), broken)
	require.ErrorIs(t, f.Flush(), broken)
	_, _, err = f.View().Account(f.net.Address(0))
	require.ErrorIs(t, err, broken)
}

func TestBacklogIsBoundedWithoutAFlusher(t *testing.T) {
	f := newFixture(t, ledger.Options{FlushBlocks: 2})
	var due []bool
	for range 9 {
		f.grow(newRand(1), 1, 1)
		due = append(due, f.FlushDue())
	}
	require.Equal(t, []bool{false, true, true, true, true, true, true, false, false}, due)
}

func TestRetentionLevelsOff(t *testing.T) {
	f, rng := newFixture(t, ledger.Options{Retain: 5}), newRand(1)
	var sizes []int
	for range 4 {
		for range 15 {
			f.commit(f.mixed(rng, 100)...)
			f.commit(f.mixed(rng, 100)...)
			require.NoError(t, f.Flush())
		}
		sizes = append(sizes, bytesHeld(t, f.disk))
	}
	require.InEpsilon(t, sizes[0], sizes[3], 0.1)
	require.Equal(t, f.height()-4, f.View().Earliest())
	f.checkView()
}

func TestExportFoundsAChainWithTheSameState(t *testing.T) {
	f := newFixture(t, ledger.Options{StateMemoryBytes: 1})
	f.grow(newRand(1), 5, 30)
	f.changeCharter()
	opening, err := f.View().Export()
	require.NoError(t, err)

	net := chaintest.New(chaintest.Options{Name: "heir", Accounts: 12})
	net.Genesis.Application = *opening
	net.Reseal()
	heir := found(t, net, f.app, memdisk.New(), ledger.Options{})
	again, err := heir.View().Export()
	require.NoError(t, err)
	require.Equal(t, opening, again)
	heir.grow(newRand(1), 2, 30)
	heir.checkView()

	for entry, cause := range map[*chain.StateEntry]string{
		&opening.State[0]: "twice", {}: "neither", {Key: []byte("g")}: "neither", {Key: chain.AccountKey(chain.Address{})}: "neither",
	} {
		net.Genesis.Application.State = append(slices.Clip(opening.State), *entry)
		require.ErrorContains(t, ledger.Create(memdisk.New(), net.Genesis, f.app), cause)
	}
}

func TestAGenesisTooLargeForOneWrite(t *testing.T) {
	net := chaintest.New(chaintest.Options{Accounts: 3})
	value := make([]byte, 1<<20)
	for i := range 40 {
		net.Genesis.Application.State = append(net.Genesis.Application.State, chain.StateEntry{Key: []byte{'k', 'x', byte(i)}, Value: value})
	}
	d := &countingDisk{Disk: memdisk.New()}
	f := found(t, net, accounts.New(), d, ledger.Options{})
	require.Greater(t, d.writes, 2)
	items, err := f.View().List([]byte("kx"), nil, 100)
	require.NoError(t, err)
	require.Len(t, items, 40)
	f.checkView()
}
