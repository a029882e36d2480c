package sim

import (
	"strings"

	"github.com/tagma-ledger/tagma/consensus/pbft/message"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/replica"
)

// messageKind is a set of kinds of message, at which a fault can aim.
type messageKind uint16

const (
	prepares messageKind = 1 << iota
	commits
	complaints
	timeouts
	viewChanges
	newViews
	statuses
	transactions
	bodies
	blocks
	others
)

var kindNames = [...]string{"prepares", "commits", "complaints", "timeout certificates", "view changes", "new views",
	"statuses", "transactions", "bodies", "blocks", "others"}

func (k messageKind) String() string {
	var names []string
	for i, name := range kindNames {
		if k&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func (p protocol) kindOf(m *replica.Message) messageKind {
	switch payload := m.Payload.(type) {
	case *replica.Consensus:
		return p.kind(payload.Data)
	case *replica.Transactions:
		return transactions
	case *replica.Body:
		return bodies
	case *replica.Blocks, *replica.Snapshot, *replica.Chunk, *replica.History:
		return blocks
	}
	return others
}

func kindOfVote(kind chain.VoteKind) messageKind {
	switch kind {
	case chain.Prepare:
		return prepares
	case chain.Commit:
		return commits
	default:
		return complaints
	}
}

func kindOfPBFTData(data []byte) messageKind {
	decoded, _ := message.Decode(data)
	return kindOfPBFT(decoded)
}

func kindOfPBFT(m message.Message) messageKind {
	switch m := m.(type) {
	case *message.Vote:
		return kindOfVote(m.Kind)
	case *message.Timeout:
		return timeouts
	case *message.ViewChange:
		return viewChanges
	case *message.NewView:
		return newViews
	case *message.Status:
		return statuses
	}
	return others
}
