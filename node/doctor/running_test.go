package doctor

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/p2p"
)

// healthy is node0 of four validators.
func healthy() (*client.Diagnostics, *chain.Charter) {
	d := &client.Diagnostics{Status: client.Status{Name: "node0", Primary: "node1", Height: 5000, Voting: true}, Quorum: true,
		DiskFreeBytes: 40e9, DiskTotalBytes: 100e9, SyncMs: 3}
	charter := new(chain.Charter)
	for i := range 4 {
		m := chain.Member{Name: fmt.Sprint("node", i), NodeKey: crypto.PublicKey{byte(i)}, Power: 1}
		charter.Members = append(charter.Members, m)
		if i > 0 {
			d.Links = append(d.Links, client.Link{Key: m.NodeKey, Name: m.Name, Power: 1, Connected: true, Heard: true, Voting: true, Height: 5000, SkewMs: -20})
		}
	}
	return d, charter
}

func TestFaultsThatARealNodeCannotCheaplyBeGiven(t *testing.T) {
	type diagnostics = client.Diagnostics
	skew := func(ms ...int64) func(*diagnostics) {
		return func(d *diagnostics) {
			d.Links = d.Links[:len(ms)]
			for i := range ms {
				d.Links[i].SkewMs = ms[i]
			}
		}
	}
	cut := func(power chain.Power, reason error) func(*diagnostics) {
		return func(d *diagnostics) { d.Links[0] = client.Link{Name: "node1", Power: power, LastError: reason.Error()} }
	}
	for name, c := range map[string]struct {
		spoil func(*diagnostics)
		want  string // a pattern for the only finding, if there is one
	}{
		"nothing":                  {func(*diagnostics) {}, ""},
		"a huge disk with room":    {func(d *diagnostics) { d.DiskFreeBytes, d.DiskTotalBytes = 200e9, 10e12 }, ""},
		"a disk of unknown size":   {func(d *diagnostics) { d.DiskFreeBytes, d.DiskTotalBytes = 0, 0 }, ""},
		"a nearly full disk":       {func(d *diagnostics) { d.DiskFreeBytes = 9e9 }, "warning disk-space .*9.0 GB of 100 GB.*storage.retain"},
		"a full disk":              {func(d *diagnostics) { d.DiskFreeBytes = 0 }, "fault disk-space"},
		"a slow disk":              {func(d *diagnostics) { d.SyncMs = 400 }, "warning disk-speed .*400ms.*SSD"},
		"a peer's clock":           {skew(0, 8000, 0), "warning clock the clock of node2 is 8s ahead.*set-ntp"},
		"this node's clock":        {skew(90_000, 90_010, 89_990), "fault clock the clock of this node is 1m30s behind"},
		"this clock, of three":     {skew(-9000, -9000), "warning clock the clock of this node is 9s ahead"},
		"one of two clocks":        {skew(-9000), "warning clock the clock of node1 is 9s behind this node's, and either may be wrong"},
		"a stall":                  {func(d *diagnostics) { d.StalledMs, d.Pending = 15_000, 7 }, "fault stalled .*15s.*waiting: 7.*node1.*consensus.timeout"},
		"a short wait":             {func(d *diagnostics) { d.StalledMs = 3000 }, ""},
		"catching up":              {func(d *diagnostics) { d.Syncing, d.Height, d.StalledMs = true, 10, 15_000 }, "warning behind .*height 10.*5000"},
		"a peer far behind":        {func(d *diagnostics) { d.Links[2].Height = 1 }, "warning behind node3 is at height 1"},
		"a peer that boasts":       {func(d *diagnostics) { d.Links[2].Height = 1 << 60 }, ""},
		"a node that is no member": {func(d *diagnostics) { d.Name, d.Voting = "", false }, ""},
		"a lost follower":          {cut(0, p2p.ErrUnreachable), "warning unreachable"},
		"another version":          {cut(1, p2p.ErrOtherVersion), "fault unreachable .*upgrade"},
		"another key":              {cut(1, p2p.ErrWrongKey), "fault unreachable .*correct its address"},
		"a refusal":                {cut(1, p2p.ErrRefused), "fault unreachable .*p2p.allowed"},
		"no address":               {cut(1, p2p.ErrNoAddress), "fault unreachable .*add KEY@host:port"},
	} {
		t.Run(name, func(t *testing.T) {
			d, charter := healthy()
			c.spoil(d)
			found := Examine(d, charter)
			if c.want == "" {
				require.Empty(t, found)
				return
			}
			require.Len(t, found, 1)
			require.Regexp(t, c.want, fmt.Sprint(found[0]))
		})
	}
}

func TestFaultsComeBeforeWarnings(t *testing.T) {
	d, charter := healthy()
	d.Syncing, d.DiskFreeBytes = true, 0
	found := Examine(d, charter)
	require.Equal(t, []Check{DiskSpace, Behind}, []Check{found[0].Check, found[1].Check})
	require.Equal(t, 1, found.Faults())
}
