package drill

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/p2p"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

const (
	// MaxHosts bounds a play on libp2p, which opens a connection for each pair.
	MaxHosts = 32

	linkTimeout   = time.Minute
	inboxMessages = 4 * MaxHosts
)

// Libp2p is a Network on the real clock. Each actor has its own libp2p host on a
// loopback port, and is known to the others by that host's key.
type Libp2p struct{}

var errOver = errors.New("the play is over")

// stage is what the hosts of one play share.
type stage struct {
	ctx  context.Context
	stop context.CancelCauseFunc
	keys []crypto.PublicKey
	ids  map[crypto.PublicKey]generals.ID
	// unlinked counts the ends of links that are not up, and one more until all hosts
	// have started. ready closes at zero.
	linking  sync.Mutex
	unlinked int
	ready    chan struct{}
	// open counts the actors that have not finished and the messages not yet handled.
	open atomic.Int64
}

// host runs one actor, and is the p2p.Handler of its network.
type host struct {
	*stage
	actor   Actor
	network *p2p.Network
	inbox   chan arrival
	log     *Log
}

type arrival struct {
	at   time.Time
	from generals.ID
	data []byte
}

// Play implements Network. Its clock starts when all hosts are linked.
func (Libp2p) Play(ctx context.Context, actors []Actor) ([]Log, error) {
	n := len(actors)
	if n > MaxHosts {
		return nil, fmt.Errorf("libp2p takes at most %d hosts, not %d: run it in memory", MaxHosts, n)
	}
	s := &stage{ids: map[crypto.PublicKey]generals.ID{}, ready: make(chan struct{}), unlinked: n*(n-1) + 1}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	s.open.Store(int64(n))
	secrets := make([]crypto.PrivateKey, n)
	for i := range secrets {
		secrets[i] = crypto.NewPrivateKey(crypto.NewSeed())
		s.keys, s.ids[secrets[i].Public()] = append(s.keys, secrets[i].Public()), generals.ID(i)
	}

	var (
		logs    = make([]Log, n)
		hosts   []*host
		started []endpoint.Peer
		running sync.WaitGroup
	)
	defer func() {
		s.stop(errOver)
		var closing sync.WaitGroup
		for _, h := range hosts {
			closing.Go(h.network.Close)
		}
		closing.Wait()
	}()
	// Each host dials those that were started before it.
	for i, actor := range actors {
		h := &host{stage: s, actor: actor, inbox: make(chan arrival, inboxMessages), log: &logs[i]}
		network, err := p2p.Start(p2p.Config{
			Key: secrets[i], Chain: crypto.Sum([]byte("tagma/drill")), Listen: []endpoint.Address{{Host: "127.0.0.1"}},
			Peers: started, Allowed: s.keys[i+1:], NoDiscovery: true,
		}, h)
		if err != nil {
			return nil, fmt.Errorf("starting the host of general %d: %w", i, err)
		}
		h.network, hosts = network, append(hosts, h)
		started = append(started, endpoint.Peer{Key: s.keys[i], Addresses: network.Addresses()})
	}
	s.countLinks(1)

	select {
	case <-s.ready:
		began := time.Now()
		for _, h := range hosts {
			running.Go(func() { h.run(began) })
		}
		running.Wait()
	case <-time.After(linkTimeout):
		return nil, fmt.Errorf("the hosts did not all link on loopback within %v", linkTimeout)
	case <-s.ctx.Done():
	}
	if err := context.Cause(s.ctx); !errors.Is(err, errOver) {
		return nil, err
	}
	return logs, nil
}

// countLinks reports false, and counts nothing, once the play has begun.
func (s *stage) countLinks(more int) bool {
	s.linking.Lock()
	defer s.linking.Unlock()
	if s.unlinked == 0 {
		return false
	}
	if s.unlinked -= more; s.unlinked == 0 {
		close(s.ready)
	}
	return true
}

func (s *stage) settle() {
	if s.open.Add(-1) == 0 {
		s.stop(errOver)
	}
}

// run steps the actor until the play ends. A message counts from when it arrived,
// not from when the actor got round to it.
func (h *host) run(began time.Time) {
	var clock time.Duration
	for h.ctx.Err() == nil {
		var alarm <-chan time.Time
		if at, running := h.actor.Deadline(); running && len(h.inbox) == 0 {
			alarm = time.After(time.Until(began.Add(at)))
		}
		select {
		case <-h.ctx.Done():
		case <-alarm:
			if len(h.inbox) == 0 {
				clock = time.Since(began)
				h.send(began, h.actor.Tick(clock))
			}
		case in := <-h.inbox:
			clock = max(clock, in.at.Sub(began))
			h.send(began, h.actor.Receive(clock, in.from, in.data))
			h.settle()
		}
	}
}

func (h *host) send(began time.Time, out []generals.Envelope) {
	h.open.Add(int64(len(out)))
	for _, envelope := range out {
		if !h.network.Send(h.keys[envelope.To], p2p.Bodies, envelope.Data) {
			h.stop(fmt.Errorf("a message of %d bytes to general %d could not be sent", len(envelope.Data), envelope.To))
		}
	}
	wasDone := h.log.done
	if h.log.note(time.Since(began), h.actor, out); h.log.done && !wasDone {
		h.settle()
	}
}

// Receive implements p2p.Handler.
func (h *host) Receive(from crypto.PublicKey, _ p2p.Lane, data []byte) error {
	select {
	case h.inbox <- arrival{time.Now(), h.ids[from], data}:
	case <-h.ctx.Done():
	}
	return nil
}

// Gossip implements p2p.Handler. The generals have no use for it.
func (*host) Gossip(context.Context, crypto.PublicKey, p2p.Topic, []byte) p2p.Verdict {
	return p2p.Ignore
}

// Linked implements p2p.Handler. A link that drops before the play is dialled
// again. One that drops during it may have lost messages, so it ends the play.
func (h *host) Linked(peer crypto.PublicKey, up bool) {
	if up {
		h.countLinks(1)
	} else if !h.countLinks(-1) {
		h.stop(fmt.Errorf("a link to general %d dropped", h.ids[peer]))
	}
}
