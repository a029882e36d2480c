// Package install_test installs the last commit in each way that the manual gives.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/e2e/lab"
	"github.com/tagma-ledger/tagma/internal/procnet"
)

const page = "installing.md"

func TestEachWayOfInstallingCommitsAPayment(t *testing.T) {
	l, work := lab.New(t), t.TempDir()
	clone, commit := filepath.Join(work, "tagma"), lab.Run(t, exec.Command("git", "rev-parse", "HEAD"))
	lab.Run(t, exec.Command("git", "clone", "-q", "file://"+l.Checkout, clone))
	shell := func(t *testing.T, dir, script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		// -buildvcs=auto is Go's default, whatever this machine has set.
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOBIN="+work+"/bin", "GOFLAGS=-buildvcs=auto", "PATH="+work+"/bin:"+os.Getenv("PATH"))
		return lab.Run(t, cmd)
	}

	t.Run("go install", func(t *testing.T) {
		require.Contains(t, shell(t, clone, l.Example(page, "With Go")), commit)
		base, err := procnet.FreePorts(40)
		require.NoError(t, err)
		require.Contains(t, shell(t, work, "bin/tagma devnet --pay --exit --base-port "+strconv.Itoa(base)), "committed")
	})

	shell(t, clone, l.Example(page, "Building the packages"))
	image := l.Image("debian", func(i *lab.Image) {
		i.Linux()
		i.Programs("diff", "dpkg", "dpkg-deb", "dpkg-query", "dpkg-split", "/usr/sbin/ldconfig", "/usr/sbin/start-stop-daemon")
		i.Tree("/usr/share/dpkg")
		i.Text("/var/lib/dpkg/status", 0o644, lab.Run(t, exec.Command("dpkg", "-s", "libc6", "systemd"))+"\n")
		i.Text("/var/lib/dpkg/info/format", 0o644, "1\n")
		i.Folder("/var/lib/dpkg/updates", 0o755, 0)
		i.Folder("/usr/local", 0o755, 0)
	})
	// install puts the packages on a new machine, and follows the manual to a payment.
	install := func(t *testing.T, name, heading, prefix string) lab.Machine {
		m := l.Boot(name, "none", image)
		l.Docker("cp", filepath.Join(clone, "dist"), m.Name+":/tmp/dist")
		m.Run(t, "cd /tmp\n"+l.Example(page, heading))
		require.Contains(t, m.Run(t, prefix+"/bin/tagma version"), commit)
		for _, file := range []string{"bash-completion/completions/tagma", "zsh/*/_tagma", "fish/vendor_completions.d/tagma.fish"} {
			m.Run(t, "grep -q __complete "+prefix+"/share/"+file)
		}
		out, err := m.Try("cd /root\n" + l.Example(page, "Running it as a service"))
		log, _ := m.Try("journalctl -u tagma")
		require.NoError(t, err, log)
		require.Contains(t, out, "committed")
		require.Equal(t, "tagma", m.Run(t, "stat -c %U /proc/$(systemctl show -P MainPID tagma)"))
		return m
	}

	t.Run("the tarball", func(t *testing.T) { install(t, "tar", "The tarball", "/usr/local") })
	t.Run("the .deb", func(t *testing.T) {
		m := install(t, "deb", "The Debian package", "/usr")
		pid := m.Run(t, "systemctl show -P MainPID tagma")
		m.Run(t, "dpkg -i /tmp/dist/*.deb")
		require.Equal(t, pid, m.Run(t, "systemctl show -P MainPID tagma"), "an upgrade leaves the restart to the operator")
		m.Run(t, "dpkg --purge tagma; [ ! -e /usr/bin/tagma ]; [ ! -e /proc/"+pid+" ]")
		require.ElementsMatch(t, []string{"bls.key", "node.key"}, strings.Fields(m.Run(t, "cd /var/lib/tagma/keys; ls bls.key node.key")))
	})
}
