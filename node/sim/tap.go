package sim

import (
	"bytes"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/engines"
)

// tap stands between a replica and its engine, and notes what passes.
type tap struct {
	consensus.Engine
	n         *node
	committee *chain.Committee
	seat      chain.Seat
	height    chain.Height // committed
	executed  crypto.Hash  // the last body that it asked to execute
	// changing says that it has entered a view and has been shown no NEW-VIEW, and
	// fruitless counts the views since its last commit.
	changing  bool
	fruitless int
}

// utterance is an engine's message, which counts once a Flush has released it.
type utterance struct {
	data     []byte
	engine   *tap
	height   chain.Height
	executed crypto.Hash
}

// newEngine implements consensus.Factory.
func (n *node) newEngine(cfg consensus.Config, now consensus.Now) (consensus.Engine, error) {
	engine, err := engines.For(n.w.Genesis.Consensus)(cfg, now)
	n.engine = &tap{Engine: engine, n: n, committee: cfg.Committee, seat: cfg.Seat, height: cfg.Head.Header.Height}
	return n.engine, err
}

// Step implements consensus.Engine.
func (t *tap) Step(now consensus.Now, event consensus.Event) consensus.Output {
	n, view := t.n, t.View()
	badPrepares := n.w.inspector.badPrepares
	out := t.Engine.Step(now, event)
	if n.traitor != nil {
		if n.traitor.shameless {
			out.Unrecorded = nil
		}
		return out
	}

	switch event := event.(type) {
	case consensus.Committed:
		t.height, t.fruitless = event.Block.Header.Height, 0
	case consensus.Observed:
		n.w.reach(caughtUp)
	case consensus.Received:
		t.changing = t.changing && !isNewView(event.Data)
	}
	if t.View() != view {
		t.changing = true
		if t.fruitless++; t.fruitless == 3 {
			n.w.reach(viewsInARow)
		}
	}
	if out.Execute != nil {
		t.executed = out.Execute.Digest
	}
	for _, send := range out.Sends {
		if n.w.inspector.badPrepares > badPrepares && kindOfPBFTData(send.Data)&(viewChanges|newViews) != 0 {
			n.w.reach(siftedLock)
		}
		t.changing = t.changing && !isNewView(send.Data)
		n.spoken = append(n.spoken, utterance{send.Data, t, t.height, t.executed})
	}
	return out
}

func isNewView(data []byte) bool { return kindOfPBFTData(data) == newViews }

// inspector is a crypto.Scheme that counts the prepare signatures which fail.
type inspector struct {
	crypto.Scheme
	badPrepares int
}

// Verify implements crypto.Scheme.
func (i *inspector) Verify(keys []crypto.BLSPublicKey, message []byte, sig crypto.BLSSignature) bool {
	valid := i.Scheme.Verify(keys, message, sig)
	if !valid && bytes.HasPrefix(message, []byte("tagma/prepare")) {
		i.badPrepares++
	}
	return valid
}
