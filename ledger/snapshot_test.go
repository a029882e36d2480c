package ledger_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/internal/seeded"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk/memdisk"
	"github.com/tagma-ledger/tagma/ledger/state"
)

func fetch(t require.TestingT, view *ledger.View, span state.Span, maxBytes int) *state.Checked {
	chunk, err := view.Chunk(span, maxBytes)
	require.NoError(t, err)
	checked, err := chunk.Check(view.Head().Header.StateRoot)
	require.NoError(t, err)
	return checked
}

// jump takes a snapshot from view, in any order and with crashes on the way.
func (f *fixture) jump(rng *rand.Rand, view *ledger.View, blocks []*ledger.Executed) {
	begin := func() *ledger.Importer {
		im, err := f.ResumeImport()
		if err == nil && im == nil {
			im, err = f.BeginImport(view.Handovers(0), view.Head())
		}
		require.NoError(f.t, err)
		return im
	}
	im := begin()
	for missing := im.Missing(); len(missing) > 0; missing = im.Missing() {
		require.Less(f.t, im.Progress(), 1.0)
		require.NoError(f.t, im.Add(fetch(f.t, view, missing[rng.IntN(len(missing))], 500)))
		switch rng.IntN(12) {
		case 0:
			f.crash(rng.IntN(20))
			im = begin()
		case 1:
			if f.height()+1 < view.Head().Header.Height {
				f.follow(blocks[f.height():][:1])
			}
		}
	}
	require.NoError(f.t, im.Finish())
	f.blocks = slices.Clone(blocks[:f.height()])
	require.Equal(f.t, view.Head(), f.Head())
	require.Equal(f.t, view.Charter().Hash(), f.Charter().Hash())
}

// backfill stores up to count older blocks.
func (f *fixture) backfill(count int) {
	if first, last, wanted := f.Gap(); wanted {
		blocks := slices.Clone(f.blocks[first-1 : last])
		slices.Reverse(blocks)
		require.NoError(f.t, f.Backfill(blocks[:min(count, len(blocks))]))
	}
}

func TestSnapshotsAndBackfillGiveTheWholeChain(t *testing.T) {
	source, rng := newFixture(t, ledger.Options{StateMemoryBytes: 1000}), newRand(1)
	var views []*ledger.View
	for i := range 6 {
		if source.grow(rng, 3, 8); i%2 == 1 {
			source.changeCharter()
		}
		require.NoError(t, source.Flush())
		views = append(views, source.View())
	}
	seeded.Check(t, func(t *rapid.T) {
		retain := rapid.SampledFrom([]uint64{0, 0, 3}).Draw(t, "retain")
		f, rng := found(t, source.net, source.app, memdisk.New(), ledger.Options{Retain: retain}), newRand(rapid.Uint64().Draw(t, "seed"))
		f.SetVoteRecord(0, []byte("mine"))
		require.NoError(t, f.Sync())
		for _, view := range views {
			if rng.IntN(2) == 0 {
				f.jump(rng, view, source.blocks)
			} else {
				f.follow(source.blocks[f.height():view.Head().Header.Height])
			}
			switch rng.IntN(4) {
			case 0:
				f.crash(rng.IntN(2))
			case 1:
				require.NoError(t, f.Flush())
			case 2:
				f.backfill(1 + rng.IntN(5))
				f.checkView()
			}
		}
		for range views {
			f.backfill(100)
		}
		f.checkView()
		_, vote, _ := f.VoteRecord()
		require.EqualValues(t, "mine", vote)
		if retain == 0 {
			require.Zero(t, f.View().Earliest())
			require.Equal(t, views[5].Handovers(0), f.View().Handovers(0))
		}
	})
}

func TestImportRefusesLies(t *testing.T) {
	source := newFixture(t, ledger.Options{})
	stale := source.View()
	source.grow(newRand(1), 2, 20)
	source.changeCharter()
	atHandover := source.View()
	source.grow(newRand(2), 2, 20)
	view, f := source.View(), source.peer(ledger.Options{})

	forged, usurped := *view.Head(), view.Handovers(0)[0]
	forged.Header.StateRoot[0]++
	usurped.Next.Members = usurped.Next.Members[:1]
	for name, begin := range map[string]func() (*ledger.Importer, error){
		"forged head":       func() (*ledger.Importer, error) { return f.BeginImport(view.Handovers(0), &forged) },
		"forged handover":   func() (*ledger.Importer, error) { return f.BeginImport([]chain.Handover{usurped}, view.Head()) },
		"no handover":       func() (*ledger.Importer, error) { return f.BeginImport(nil, view.Head()) },
		"not even the last": func() (*ledger.Importer, error) { return f.BeginImport(nil, atHandover.Head()) },
		"not ahead":         func() (*ledger.Importer, error) { return f.BeginImport(nil, stale.Head()) },
	} {
		_, err := begin()
		require.Error(t, err, name)
	}

	size := bytesHeld(t, f.disk)
	replaced, err := f.BeginImport(view.Handovers(0), atHandover.Head())
	require.NoError(t, err)
	im, err := f.BeginImport(view.Handovers(0), view.Head())
	require.NoError(t, err)
	require.ErrorIs(t, replaced.Add(fetch(t, atHandover, state.Span{}, 500)), ledger.ErrImportOver)
	require.ErrorIs(t, im.Add(fetch(t, stale, state.Span{}, 500)), state.ErrBadChunk)
	chunk := fetch(t, view, state.Span{}, 500)
	require.NoError(t, im.Add(chunk))
	require.ErrorIs(t, im.Add(chunk), ledger.ErrUnwanted)
	require.ErrorContains(t, im.Finish(), "still missing")
	require.NoError(t, im.Abandon())
	require.Equal(t, size, bytesHeld(t, f.disk))

	im, err = f.BeginImport(view.Handovers(0), view.Head())
	require.NoError(t, err)
	f.follow(source.blocks)
	require.ErrorIs(t, im.Finish(), ledger.ErrImportOver)
	f.checkView()
}

func TestBackfillRefusesLies(t *testing.T) {
	source := newFixture(t, ledger.Options{})
	fork := source.peer(ledger.Options{})
	for nonce := range uint64(3) {
		source.commit(source.net.Transfer(0, 1, nonce, 1))
		fork.commit(source.net.Transfer(0, 1, nonce, 2))
	}
	f := source.peer(ledger.Options{})
	im, err := f.BeginImport(nil, source.Head())
	require.NoError(t, err)
	require.NoError(t, im.Add(fetch(t, source.View(), state.Span{}, 1<<20)))
	require.NoError(t, im.Finish())
	f.blocks = source.blocks
	for name, lie := range map[string]func(*ledger.Executed){
		"result":         func(e *ledger.Executed) { e.Results[0].Code = chain.CodeExpired },
		"party":          func(e *ledger.Executed) { e.Results[0].Parties = nil },
		"skip":           func(e *ledger.Executed) { e.Results[0].Code = chain.CodeSkipped },
		"no results":     func(e *ledger.Executed) { e.Results = nil },
		"body":           func(e *ledger.Executed) { e.Proposal = fork.blocks[1].Proposal },
		"certificate":    func(e *ledger.Executed) { e.Certificate.Signature[0]++ },
		"certified fork": func(e *ledger.Executed) { *e = *fork.blocks[1] },
		"out of order":   func(e *ledger.Executed) { *e = *source.blocks[0] },
	} {
		block, err := codec.Decode[ledger.Executed](source.blocks[1].Append(nil))
		require.NoError(t, err)
		lie(block)
		require.Error(t, f.Backfill([]*ledger.Executed{source.blocks[2], block}), name)
		require.EqualValues(t, 4, f.View().Earliest())
	}
	f.backfill(3)
	require.Zero(t, f.View().Earliest())
}

func FuzzExecuted(f *testing.F) {
	source := newFixture(f, ledger.Options{})
	f.Add(source.commit(source.mixed(newRand(1), 3)...).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if block, err := codec.Decode[ledger.Executed](data); err == nil {
			require.Equal(t, data, block.Append(nil))
			_ = source.Backfill([]*ledger.Executed{block})
			require.NoError(t, source.Err())
		}
	})
}
