package hosts_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client/load"
	"github.com/tagma-ledger/tagma/e2e/lab"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// TestTheLifeOfATestnet is one story, in which each step starts from a network that works.
func TestTheLifeOfATestnet(t *testing.T) {
	f := newFleet(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"five hosts commit, knowing one address", f.deploy},
		{"each host has only its own keys", f.ownKeys},
		{"a second deployment restarts nothing", f.deployAgain},
		{"hosts that would mix nodes up are refused", f.wrongHosts},
		{"a stopped node is named, and starts again", f.stop},
		{"systemd brings a node back", f.supervision},
		{"a partition heals", f.partition},
		{"a rolling upgrade keeps committing", f.upgrade},
		{"a broken upgrade is taken back", f.brokenUpgrade},
		{"a wiped host rejoins", f.wipedHost},
		{"a node moves off a live host", f.movedNode},
		{"a lost host is replaced", f.lostHost},
		{"removal asks first", f.remove},
	} {
		if !t.Run(step.name, step.run) {
			logs, err := lab.Try(f.tagma(t, "testnet logs -n 30"))
			t.Fatal(logs, err)
		}
	}
}

const deployLine = "testnet deploy --wait 4m --hosts hosts.txt"

func (f *fleet) deploy(t *testing.T) {
	f.script(t, "v1.0.0", strings.Fields("deploy --wait 4m --hosts hosts.txt --ssh-config ssh_config --seeds 1")...)
	for i, node := range f.status(t) {
		require.Positive(t, node.Status.Height)
		require.Zero(t, node.Status.Epoch, "a first start needs no rejoining")
		require.Equal(t, i < 2, node.Supervisor == "systemd")
	}
	last := f.hosts[4]
	genesis := last.Run(t, "cat "+last.folder()+"/home/genesis.json")
	for i, h := range f.hosts {
		require.Equal(t, i == 0, strings.Contains(genesis, h.IP+":"))
	}
	f.awaitLinks(t)
	for _, node := range []string{"node0", "node1", "node4"} {
		require.Regexp(t, "^"+node+" .+$", f.run(t, "testnet logs -n 1 "+node))
	}
}

// awaitLinks waits until every node has a link to every other.
func (f *fleet) awaitLinks(t *testing.T) {
	lab.Await(t, func() error {
		out, err := lab.Try(f.tagma(t, "testnet status --json"))
		if err == nil && strings.Count(out, `"peers": 4`) != 5 {
			return errors.New(out)
		}
		return err
	})
}

func (f *fleet) ownKeys(t *testing.T) {
	for i, node := range f.status(t) {
		h := f.hosts[i]
		require.Equal(t, "700 "+h.user, h.Run(t, "stat -c '%a %U' "+h.folder()))
		require.ElementsMatch(t, []string{"./home/keys/bls.key", "./home/keys/node.key"}, strings.Fields(h.Run(t, "cd "+h.folder()+"; find . -name '*.key'")))
		for _, key := range []string{"bls.key", "node.key"} {
			require.Equal(t, strings.TrimSpace(f.read(t, filepath.Join("tagma-testnet", node.Name, "keys", key))), h.Run(t, "cat "+h.folder()+"/home/keys/"+key))
		}
	}
}

func (f *fleet) deployAgain(t *testing.T) {
	pids, before := f.pids(t), f.status(t)[0].Status
	f.run(t, deployLine)
	after := f.status(t)[0].Status
	require.Equal(t, pids, f.pids(t))
	require.Equal(t, before.GenesisHash, after.GenesisHash)
	require.Greater(t, after.Height, before.Height)
}

func (f *fleet) wrongHosts(t *testing.T) {
	pids, h := f.pids(t), f.hosts
	f.refused(t, deployLine+" --ssh-config ssh_config --dir other", h[2].String()+": the host already holds node2")
	require.NoDirExists(t, filepath.Join(f.dir, "other"))

	f.list(t, h[0], h[1], h[2], h[4], h[3])
	f.refused(t, deployLine, "node3 on "+h[4].String()+": the host already holds node4")
	f.list(t, h[:4]...)
	f.refused(t, deployLine, "has 5 nodes, and there are 4 hosts")
	f.list(t, h[0], h[1], h[2], h[3], host{f.spare.Machine, "nobody"})
	f.refused(t, deployLine, "node4 on nobody@"+f.spare.IP, "Permission denied")
	f.list(t, h[0], h[1], h[2], host{h[3].Machine, "admin"}, f.spare)
	f.refused(t, deployLine, "can readmit only 1 at a time")

	f.list(t, h...)
	require.Equal(t, pids, f.pids(t))
}

func (f *fleet) stop(t *testing.T) {
	for range 2 {
		f.run(t, "testnet stop node1 "+f.hosts[3].IP)
	}
	f.refused(t, "testnet status", "node1 on "+f.hosts[1].String()+": the node is not running", "node3 on "+f.hosts[3].String())
	f.refused(t, "testnet upgrade --restart", "nothing was changed", "node3")
	f.run(t, "testnet deploy --wait 4m")
	require.Zero(t, f.status(t)[1].Status.Epoch, "a node that kept its data does not rejoin")
}

func (f *fleet) supervision(t *testing.T) {
	pid := f.pids(t)[1]
	f.hosts[1].Run(t, "kill -KILL "+pid)
	f.hosts[1].Await(t, "pid=$(systemctl show -P MainPID tagma-testnet); [ $pid != 0 ] && [ $pid != "+pid+" ]")
	f.Docker("restart", "-t", "0", f.hosts[1].Name)
	f.awaitLinks(t)
}

func (f *fleet) partition(t *testing.T) {
	nodes, end := f.tunnel(t)
	defer end()

	route(t, "add", f.hosts[:1], f.hosts[1:])
	f.run(t, pay(nodes[1], "--timeout 4m"))
	lab.Await(t, func() error {
		if _, err := lab.Try(f.tagma(t, "testnet status")); err == nil || !strings.Contains(err.Error(), "node0 on "+f.hosts[0].String()) {
			return errors.Join(errors.New("status does not name the host that is cut off"), err)
		}
		return nil
	})
	route(t, "del", f.hosts[:1], f.hosts[1:])
	f.run(t, deployLine)
	f.awaitLinks(t)

	// Neither three nor two of five are a quorum.
	height := f.status(t)[0].Status.Height
	route(t, "add", f.hosts[:3], f.hosts[3:])
	f.run(t, pay(nodes[0], "--no-wait"))
	f.hosts[0].Await(t, "cd "+f.hosts[0].folder()+"; current/tagma health --home home 2>&1 | grep stalled")
	for _, node := range f.status(t) {
		require.Equal(t, height, node.Status.Height)
	}
	route(t, "del", f.hosts[:3], f.hosts[3:])
	f.run(t, deployLine)
	f.run(t, pay(nodes[4], "--timeout 4m"))
	require.Contains(t, f.run(t, "query account tagma-testnet/accounts/account2.key --json --rpc "+nodes[4].RPC), `"1000000015"`)
	f.awaitLinks(t)
}

func (f *fleet) versions(t *testing.T, want string) {
	for i, pid := range f.pids(t) {
		// Only its own user may look into a process.
		require.Contains(t, f.hosts[i].Run(t, "sudo -u "+f.hosts[i].user+" /proc/"+pid+"/exe version"), want)
	}
}

func (f *fleet) upgrade(t *testing.T) {
	f.versions(t, "v1.0.0")
	out, interrupt := f.background(t, "testnet load --json --rate 20 --batch 1 --clients 5 --accounts 20 --duration 0 --timeout 4m")
	f.script(t, "v1.0.1", "upgrade", "--wait", "4m")
	interrupt()
	var report load.Report
	require.NoError(t, out.Decode(&report))
	require.Positive(t, report.Committed)
	require.Zero(t, report.Failed)
	f.versions(t, "v1.0.1")

	pids := f.pids(t)
	f.run(t, "testnet upgrade --wait 4m")
	require.Equal(t, pids, f.pids(t))
	f.run(t, "testnet upgrade --wait 4m --restart")
	for i, pid := range f.pids(t) {
		require.NotEqual(t, pids[i], pid)
	}
}

func (f *fleet) brokenUpgrade(t *testing.T) {
	pids := f.pids(t)
	f.write(t, "foreign", "#!/no/such/loader\n")
	f.refused(t, "testnet upgrade --wait 4m --binary foreign", "no node was restarted", "the program does not run on this Linux")
	require.Equal(t, pids, f.pids(t))

	f.write(t, "broken", "#!/bin/sh\n[ $1 = version ] || { echo this build is broken >&2; exit 1; }\n")
	f.refused(t, "testnet upgrade --wait 4m --binary broken", "node4 on "+f.hosts[4].String()+": the node is not running", "this build is broken", "runs its last release again")
	require.Equal(t, pids[:4], f.pids(t)[:4])
	f.versions(t, "v1.0.1")
}

// rejoins deploys, and requires that this opens an epoch in which every node votes.
func (f *fleet) rejoins(t *testing.T, epoch chain.Epoch) {
	f.list(t, f.hosts...)
	f.run(t, deployLine)
	for _, node := range f.status(t) {
		require.Equal(t, epoch, node.Status.Epoch)
		require.True(t, node.Status.Voting)
	}
}

func (f *fleet) wipedHost(t *testing.T) {
	f.run(t, "testnet stop node2")
	f.hosts[2].Run(t, "rm -r "+f.hosts[2].folder())
	f.rejoins(t, 1)
}

func (f *fleet) movedNode(t *testing.T) {
	f.hosts[3], f.spare = f.spare, f.hosts[3]
	f.rejoins(t, 2)
	f.spare.Run(t, "flock -n "+f.spare.folder()+".retired-*/lock true; [ ! -e "+f.spare.folder()+" ]")
}

func (f *fleet) lostHost(t *testing.T) {
	f.Docker("rm", "-f", f.hosts[4].Name)
	nodes, end := f.tunnel(t)
	f.run(t, pay(nodes[0], "--timeout 4m"))
	end()
	f.refused(t, "testnet status", "node4 on "+f.hosts[4].String())
	f.hosts[4] = f.spare
	f.rejoins(t, 3)
	f.awaitLinks(t)
}

func (f *fleet) remove(t *testing.T) {
	f.refused(t, "testnet remove", "nothing was deleted")
	f.status(t)

	f.write(t, "tagma-testnet/notes.txt", "the user's own")
	cmd := f.tagma(t, "testnet remove")
	cmd.Stdin = strings.NewReader("yes\n")
	lab.Run(t, cmd)
	f.run(t, "testnet remove --yes")
	for _, h := range f.hosts {
		h.Run(t, "[ ! -e "+h.folder()+" ]; [ ! -e /etc/systemd/system/tagma-testnet.service ]; ! grep -qs '^tagma$' /proc/*/comm")
	}
	left, err := os.ReadDir(filepath.Join(f.dir, "tagma-testnet"))
	require.NoError(t, err)
	require.Len(t, left, 1)
}
