package deploy

import (
	"context"
	"fmt"
	"slices"
)

// Upgrade gives each node the program in the file binary and its configuration from
// the folder. One node is away at a time, and the next goes only when all have
// committed a new block. A node that does not come back gets its last release
// again, and the upgrade ends there. Nodes that are up to date restart only with all.
func (n *Network) Upgrade(ctx context.Context, binary string, all bool) error {
	if n.tolerance() == 0 {
		return fmt.Errorf("a network of %d cannot commit while a node restarts: stop it, and deploy again", len(n.nodes))
	}
	releases, err := n.releases(binary)
	if err != nil {
		return err
	}
	sights, err := n.look(ctx)
	if err == nil {
		err = n.awaitCommit(ctx)
	}
	if err != nil {
		return fmt.Errorf("nothing was changed, as an upgrade needs every node to work: %w", err)
	}
	stale := func(node *node) bool { return sights[node.index].release != releases[node.index].digest }
	err = each(n.nodes, func(node *node) error {
		if !stale(node) {
			return nil
		}
		return node.send(ctx, "stage", releases[node.index].files)
	})
	if err != nil {
		return fmt.Errorf("no node was restarted: %w", err)
	}
	// The primary passes from each node to the next, so going forwards would chase it.
	for i, node := range slices.Backward(n.nodes) {
		if !stale(node) && !all {
			n.options.Progress("%s: up to date", node)
			continue
		}
		err := node.blame(node.restart(ctx, sights[i], releases[i]))
		if err == nil {
			err = n.awaitCommit(ctx)
		}
		if err != nil && stale(node) && ctx.Err() == nil {
			return join(err, n.goBack(ctx, node, sights[i].release))
		} else if err != nil {
			return err
		}
		n.options.Progress("%s: restarted, and the network commits", node)
	}
	return nil
}

// goBack starts node with the release that it had, whose digest is given.
func (n *Network) goBack(ctx context.Context, node *node, digest string) error {
	has, err := node.link.look(ctx)
	if err == nil && has.release == digest {
		err = node.change(ctx, "restart")
	} else if err == nil {
		err = node.change(ctx, "switch", "previous")
	}
	if err == nil {
		err = n.await(ctx, node, 0)
	}
	if err != nil {
		return node.blame(fmt.Errorf("going back to its last release: %w", err))
	}
	n.options.Progress("%s: runs its last release again", node)
	return nil
}
