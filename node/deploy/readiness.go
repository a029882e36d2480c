package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
)

const (
	pollInterval = 250 * time.Millisecond
	answerTime   = 20 * time.Second
)

// down is the error for a node whose process is not there, which no waiting mends.
type down struct{ lastWords string }

func (d down) Error() string {
	if d.lastWords == "" {
		return "the node is not running"
	}
	return "the node is not running; its log ends: " + d.lastWords
}

// status asks the node, and if it gets no answer asks the host why.
func (n *node) status(ctx context.Context) (*client.Status, error) {
	ask, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	status, err := n.client.Status(ask)
	if err == nil {
		if !strings.HasSuffix(n.identity, status.GenesisHash.String()) {
			return nil, fmt.Errorf("its RPC port is taken by a node of network %s", status.GenesisHash)
		}
		return status, nil
	}
	has, err := n.link.look(ctx)
	if err != nil {
		return nil, err
	}
	if has.running {
		return nil, errors.New("the node runs, and its RPC does not answer: it is still starting, or sshd forbids TCP forwarding")
	}
	var log strings.Builder
	_ = n.link.run(ctx, nil, &log, "logs", "1") // there may be none
	return nil, down{lastLine(log.String())}
}

// check returns what keeps a node from being of use at height.
func (n *node) check(ctx context.Context, status *client.Status, height chain.Height) error {
	switch {
	case status.Syncing || status.Height < height:
		return fmt.Errorf("the node is behind, at height %d with %d peers", status.Height, status.Peers)
	case status.Voting:
		return nil
	}
	members, err := n.client.Members(ctx, status.Height)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(members.Members, func(m chain.Member) bool { return m.Name == n.name && m.Power > 0 }) {
		return fmt.Errorf("the node does not vote, and has %d peers", status.Peers)
	}
	return nil
}

// await waits until a node has reached height, and votes if it is a validator.
func (n *Network) await(ctx context.Context, node *node, height chain.Height) error {
	deadline := time.Now().Add(n.options.Patience)
	for {
		status, err := node.status(ctx)
		if err == nil {
			err = node.check(ctx, status, height)
		}
		if err == nil || errors.As(err, new(down)) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", n.options.Patience, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// awaitCommit waits until every node works, and has a block that is newer than this call.
func (n *Network) awaitCommit(ctx context.Context) error {
	if err := each(n.nodes, func(node *node) error { return n.await(ctx, node, 0) }); err != nil {
		return err
	}
	height, err := n.probe(ctx)
	if err != nil {
		return join(n.nodes[0].blame(fmt.Errorf("a test transaction did not commit: %w", err)), n.lonely(ctx))
	}
	return each(n.nodes, func(node *node) error { return n.await(ctx, node, height) })
}

// lonely names the nodes that lack a link, which is the usual reason for not committing.
func (n *Network) lonely(ctx context.Context) error {
	return each(n.nodes, func(node *node) error {
		status, err := node.status(ctx)
		if err == nil && status.Peers < len(n.nodes)-1 {
			return fmt.Errorf("it has %d of %d peers: can they reach %s?", status.Peers, len(n.nodes)-1, n.record.Addresses[node.index])
		}
		return err
	})
}

// probe commits a transaction that changes nothing, since an idle chain makes no
// blocks. It signs with an admin key, which every network has.
func (n *Network) probe(ctx context.Context) (chain.Height, error) {
	key, err := keyfile.LoadKey(n.Layout.AdminKey(0), keyfile.Admin, nil)
	if err != nil {
		return 0, err
	}
	var message client.Message
	if n.genesis.Application.Name == accounts.New().Name() {
		message.Payload, err = accounts.Encode(accounts.Transfer(key.Public(), 0, []byte("deployment check")))
	} else {
		// No payload is known for this application. One that fails needs a block all the same.
		message.Kind = chain.GovernanceTx
		message.Payload, err = gov.Encode(gov.Withdraw(^gov.ID(0)))
	}
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, n.options.Patience)
	defer cancel()
	out, err := client.NewSender(n.nodes[0].client, key).SendAll(ctx, message)
	if err == nil && out[0].Height == 0 {
		err = out[0].Err()
	}
	return out[0].Height, err
}
