// Package hosts_test deploys networks to containers that run a real sshd.
package hosts_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/e2e/lab"
	"github.com/tagma-ledger/tagma/node/deploy"
)

// host is a machine, and the user who deploys to it.
type host struct {
	lab.Machine
	user string
}

func (h host) String() string { return h.user + "@" + h.IP }

// folder is where the node's files are.
func (h host) folder() string { return "~" + h.user + "/tagma-testnet" }

// fleet is five hosts and a spare, seen from an operator's folder. The first two
// have systemd, one for root and one for a user who may sudo.
type fleet struct {
	*lab.Lab
	dir   string
	hosts []host
	spare host
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{Lab: lab.New(t), dir: t.TempDir()}
	key := func(name string) (private, public string) {
		lab.Run(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(f.dir, name)))
		return f.read(t, name), f.read(t, name+".pub")
	}
	hostKey, knownKey := key("host")
	_, userKey := key("user")
	f.write(t, "known_hosts", "* "+knownKey)
	f.write(t, "ssh_config", fmt.Sprintf("IdentityFile %[1]s/user\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile %[1]s/known_hosts\n", f.dir))

	const sshd = "mkdir -p /run/sshd && exec /usr/sbin/sshd -D -e"
	image := f.Image("host", func(i *lab.Image) {
		i.Linux()
		i.Sshd()
		i.Text("/etc/ssh/host_key", 0o600, hostKey)
		i.Text("/etc/ssh/authorized_keys", 0o644, userKey)
		i.Text("/etc/ssh/sshd_config", 0o644, "HostKey /etc/ssh/host_key\nAuthorizedKeysFile /etc/ssh/authorized_keys\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n")
		i.Text("/etc/systemd/system/sshd.service", 0o644, "[Service]\nExecStart=/bin/sh -c '"+sshd+"'\n")
		i.Link("/etc/systemd/system/multi-user.target.wants/sshd.service", "../sshd.service")
	})
	network := f.Network()
	f.hosts = []host{{f.Boot("0", network, image), "root"}, {f.Boot("1", network, image), "admin"}}
	for _, name := range []string{"2", "3", "4"} {
		f.hosts = append(f.hosts, host{f.Start(name, network, image, "sh", "-c", sshd), "guest"})
	}
	f.spare = host{f.Start("spare", network, image, "sh", "-c", sshd), "guest"}
	for _, h := range append([]host{f.spare}, f.hosts...) {
		f.awaitSSH(t, h)
	}
	f.list(t, f.hosts...)
	return f
}

func (f *fleet) awaitSSH(t *testing.T, h host) {
	lab.Await(t, func() error {
		_, err := lab.Try(f.command(t, "ssh", "-F", "ssh_config", "-o", "BatchMode=yes", h.String(), "true"))
		return err
	})
}

func (f *fleet) read(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(f.dir, name))
	require.NoError(t, err)
	return string(text)
}

func (f *fleet) write(t *testing.T, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o700))
}

// list writes the hosts file.
func (f *fleet) list(t *testing.T, hosts ...host) {
	var text strings.Builder
	for _, h := range hosts {
		fmt.Fprintln(&text, h)
	}
	f.write(t, "hosts.txt", text.String())
}

func (f *fleet) command(t *testing.T, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 3*lab.Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = f.dir
	return cmd
}

// script runs scripts/testnet, which builds the program under a version.
func (f *fleet) script(t *testing.T, version string, args ...string) {
	cmd := f.command(t, filepath.Join(f.Checkout, "scripts", "testnet"), args...)
	cmd.Env = append(os.Environ(), "VERSION="+version)
	lab.Run(t, cmd)
}

// tagma prepares a command of the program that script built last.
func (f *fleet) tagma(t *testing.T, line string) *exec.Cmd {
	return f.command(t, filepath.Join(f.Checkout, "dist", "tagma"), strings.Fields(line)...)
}

func (f *fleet) run(t *testing.T, line string) string {
	t.Helper()
	return lab.Run(t, f.tagma(t, line))
}

// refused runs a command that must fail, and say each of says.
func (f *fleet) refused(t *testing.T, line string, says ...string) {
	t.Helper()
	_, err := lab.Try(f.tagma(t, line))
	for _, text := range says {
		require.ErrorContains(t, err, text)
	}
}

// status requires that all is well.
func (f *fleet) status(t *testing.T) (nodes []deploy.NodeStatus) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(f.run(t, "testnet status --json")), &nodes))
	return nodes
}

// background starts a command. interrupt ends it, and requires that it succeeds.
func (f *fleet) background(t *testing.T, line string) (out *json.Decoder, interrupt func()) {
	cmd := f.tagma(t, line)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	var stderr strings.Builder
	cmd.Stdout, cmd.Stderr = w, &stderr
	require.NoError(t, cmd.Start())
	require.NoError(t, w.Close())
	t.Cleanup(func() { r.Close() })
	return json.NewDecoder(r), func() {
		_ = cmd.Process.Signal(os.Interrupt)
		err := cmd.Wait()
		require.NoError(t, err, stderr.String())
	}
}

// tunnel returns each node's URL.
func (f *fleet) tunnel(t *testing.T) (endpoints []deploy.Endpoint, end func()) {
	out, interrupt := f.background(t, "testnet tunnel --json")
	require.NoError(t, out.Decode(&endpoints))
	return endpoints, interrupt
}

// pay is the command for a payment through one node.
func pay(through deploy.Endpoint, flags string) string {
	return "tx transfer tagma-testnet/accounts/account2.key 5 --key tagma-testnet/accounts/account1.key --rpc " + through.RPC + " " + flags
}

// pids has the process of each host's node, which changes when it restarts.
func (f *fleet) pids(t *testing.T) (pids []string) {
	for _, h := range f.hosts {
		pids = append(pids, h.Run(t, "cat "+h.folder()+"/pid 2>/dev/null || systemctl show -P MainPID tagma-testnet"))
	}
	return pids
}

// route adds ("add") or removes ("del") a partition between two groups of hosts.
func route(t *testing.T, verb string, these, those []host) {
	for _, sides := range [][2][]host{{these, those}, {those, these}} {
		for _, from := range sides[0] {
			var script strings.Builder
			for _, to := range sides[1] {
				fmt.Fprintf(&script, "ip route %s blackhole %s\n", verb, to.IP)
			}
			from.Run(t, script.String())
		}
	}
}
