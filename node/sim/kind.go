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

func kindOf(m *replica.Message) messageKind {
	switch payload := m.Payload.(type) {
	case *replica.Consensus:
		decoded, _ := message.Decode(payload.Data)
		return kindOfPBFT(decoded)
	case *replica.Transactions:
		return transactions
	case *replica.Body:
		return bodies
	case *replica.Blocks, *replica.Snapshot, *replica.Chunk, *replica.History:
		return blocks
	}
	return others
}

func kindOfPBFT(m message.Message) messageKind {
	switch m := m.(type) {
	case *message.Vote:
		switch m.Kind {
		case chain.Prepare:
			return prepares
		case chain.Commit:
			return commits
		default:
			return complaints
		}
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
