package doctor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/consensus"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

const (
	stalledAfter = 10 * time.Second
	skewedFrom   = 5 * time.Second
	// laggingBlocks is more than a healthy peer commits between two reports of its height.
	laggingBlocks = 1000
)

// Examine reads a running node's diagnostics. charter is its current member list.
func Examine(d *client.Diagnostics, charter *chain.Charter) Findings {
	f := Findings{}
	f.progress(d, charter)
	f.ownVote(d, charter)
	f.links(d.Links)
	f.clocks(d.Links)
	f.diskSpace(d.DiskFreeBytes, d.DiskTotalBytes)
	f.diskSpeed("a commit", time.Duration(d.SyncMs*float64(time.Millisecond)))
	return f
}

func (f *Findings) progress(d *client.Diagnostics, charter *chain.Charter) {
	stalled := time.Duration(d.StalledMs) * time.Millisecond
	switch {
	case d.Syncing:
		highest := d.Height
		for _, link := range d.Links {
			highest = max(highest, link.Height)
		}
		f.add(Warning, Behind, "wait: it serves clients again once it has caught up",
			"this node is catching up: it is at height %d, and its peers report up to %d", d.Height, highest)
	case !d.Quorum:
		power, missing := votingPower(d, charter)
		f.add(Fault, Quorum, "bring those validators back, or mend the links to them, and the chain goes on by itself; if they have lost their data, see `tagma recover --help`",
			"no quorum: this node hears votes of power %d, and a block needs %d of %d; missing: %s", power, charter.Quorum(), charter.TotalPower(),
			cmp.Or(strings.Join(missing, ", "), "recent word from linked validators"))
	case stalled >= stalledAfter:
		f.add(Fault, Stalled, "mend the other findings first; then look for complaints and alarms in the validators' logs, and raise consensus.timeout if views change without a commit",
			"nothing has committed for %v although a quorum is heard; transactions waiting: %d; the primary of view %d is %s", stalled.Round(time.Second), d.Pending, d.View, d.Primary)
	}
}

// votingPower adds up the validators that the node knows to vote, and names the others.
func votingPower(d *client.Diagnostics, charter *chain.Charter) (power chain.Power, missing []string) {
	for i := range charter.Members {
		m := &charter.Members[i]
		linked := slices.ContainsFunc(d.Links, func(l client.Link) bool { return l.Key == m.NodeKey && l.Connected && l.Voting })
		if linked || m.Name == d.Name && d.Voting {
			power += m.Power
		} else if m.Power > 0 {
			missing = append(missing, m.Name)
		}
	}
	return power, missing
}

func (f *Findings) ownVote(d *client.Diagnostics, charter *chain.Charter) {
	if m := charter.MemberNamed(d.Name); m == nil || m.Power == 0 || d.Voting {
		return
	}
	// The node's reason goes on with the cure, after a colon or a semicolon.
	cause, cure := d.NotVoting, "keep it running and linked to its peers: it votes again by itself"
	if i := strings.IndexAny(cause, ":;"); i >= 0 {
		cause, cure = cause[:i], strings.TrimSpace(cause[i+1:])
	}
	f.add(Fault, NotVoting, cure, "this validator is not voting: %s", cause)
}

// clocks blames this node's clock if most of several peers differ from it the same way.
func (f *Findings) clocks(links []client.Link) {
	const cure = "turn on time synchronisation on that host (timedatectl set-ntp true); validators refuse proposals that are a minute off"
	skew := func(l client.Link) time.Duration { return time.Duration(l.SkewMs) * time.Millisecond }
	heard := slices.DeleteFunc(slices.Clone(links), func(l client.Link) bool { return !l.Heard })
	if len(heard) == 0 {
		return
	}
	// This node's own clock is one of those whose middle is taken as right.
	skews := []time.Duration{0}
	for _, link := range heard {
		skews = append(skews, skew(link))
	}
	slices.Sort(skews)
	right := skews[len(skews)/2]
	if low := skews[(len(skews)-1)/2]; low.Abs() < right.Abs() {
		right = low
	}
	report := func(whose, reference string, off time.Duration) {
		if direction := map[bool]string{true: "ahead of", false: "behind"}; off.Abs() >= skewedFrom {
			f.add(faultIf(off.Abs() >= consensus.MaxClockSkew), Clock, cure, "the clock of %s is %v %s %s", whose, off.Abs().Round(time.Second), direction[off > 0], reference)
		}
	}
	report("this node", "its peers'", -right)
	reference := "the others'"
	if len(heard) == 1 {
		reference = "this node's, and either may be wrong"
	}
	for _, link := range heard {
		report(nameOf(&link), reference, skew(link)-right)
	}
}
