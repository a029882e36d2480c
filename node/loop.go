package node

import (
	"context"
	"time"

	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
)

const (
	// inboxInputs bounds the inbox. Whoever finds it full waits.
	inboxInputs = 1024
	// maxInputsPerFlush keeps a flood from holding back what is ready to leave.
	maxInputsPerFlush = 512
)

// loop gives the replica all that has arrived, and then one Flush. So the busier
// the node, the more inputs share a sync.
func (n *Node) loop() error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-n.ctx.Done():
			return nil
		case <-n.store.Disk.Failed():
			return n.store.Disk.Err()
		case <-timer.C:
		case input := <-n.inbox:
			input(n.now())
		}
		for i := 0; i < maxInputsPerFlush && len(n.inbox) > 0; i++ {
			(<-n.inbox)(n.now())
		}
		before := n.now()
		out, err := n.replica.Flush(before)
		if err != nil {
			return err
		}
		after := n.now()
		n.release(&out, after.Mono-before.Mono)
		timer.Reset(out.Wake - after.Mono)
	}
}

func (n *Node) release(out *replica.Output, took time.Duration) {
	n.transmit(out)
	n.verifier.add(out.Jobs)
	status := n.replica.Status()
	n.status.Store(&status)
	for _, s := range out.Answers {
		if answered, ok := n.waiting[s]; ok {
			delete(n.waiting, s)
			close(answered)
		}
	}
	for _, reply := range n.replies {
		reply()
	}
	n.replies = nil
	n.metrics.observe(out, took)
	if !status.Syncing {
		n.metrics.observeLatency(out, n.started)
	}
	n.updateRoster(&status)
	if len(out.Committed) == 0 {
		return
	}
	close(*n.changed.Swap(new(make(chan struct{}))))
	if n.store.FlushDue() {
		select {
		case n.flushDue <- struct{}{}:
		default:
		}
	}
}

// writeBehind writes the state and the indexes, off the path of a commit.
func (n *Node) writeBehind() {
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-n.flushDue:
		}
		if !n.store.FlushDue() {
			continue
		}
		if err := n.store.Flush(); err != nil {
			n.stop(err)
		}
	}
}

// post hands input to the loop, and reports false if the node has stopped.
func (n *Node) post(input func(consensus.Now)) bool {
	select {
	case n.inbox <- input:
		return true
	case <-n.ctx.Done():
		return false
	}
}

// ask runs question on the loop. It returns the answer after the next Flush, when
// all that the answer shows is on disk and in the View.
func ask[T any](ctx context.Context, n *Node, question func(consensus.Now) T) (answer T, ok bool) {
	answers := make(chan T, 1)
	n.post(func(now consensus.Now) {
		answer := question(now)
		n.replies = append(n.replies, func() { answers <- answer })
	})
	select {
	case answer = <-answers:
		return answer, true
	case <-ctx.Done():
	case <-n.ctx.Done():
	}
	return answer, false
}

// await has give pass s to the replica, and returns once it is answered. When ctx
// ends it stops waiting for commits, but still gets the outcomes so far.
func (n *Node) await(ctx context.Context, s *pool.Submission, give func(consensus.Now)) error {
	answered := make(chan struct{})
	n.post(func(now consensus.Now) {
		n.waiting[s] = answered
		give(now)
	})
	for expired := ctx.Done(); ; {
		select {
		case <-answered:
			return nil
		case <-n.ctx.Done():
			return ErrStopped
		case <-expired:
			expired = nil
			n.post(func(consensus.Now) {
				if _, open := n.waiting[s]; open {
					n.replica.Abandon(s)
				}
			})
		}
	}
}
