package lab

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Linux fills an image with a small system: a shell and its usual tools, systemd
// with its journal, sudo, and the users root, admin (who may sudo) and guest.
func (i *Image) Linux() {
	i.Programs(strings.Fields(`sh cat chmod cp date env find flock grep gzip id install kill ln ls mkdir mount mv rm
		setsid sleep stat tail tar tee true uname ip sudo systemctl journalctl systemd-sysusers
		/usr/lib/systemd/systemd /usr/lib/systemd/systemd-journald`)...)
	// Newer systemds start each service through a program of its own.
	i.matches("/usr/lib/systemd/systemd-executor", "/usr/lib/*/security/pam_permit.so")
	i.Programs("/usr/libexec/sudo/sudoers.so", "/usr/libexec/sudo/libsudo_util.so.0")
	i.Copy("/usr/lib/os-release", "/usr/lib/systemd/system/systemd-journald.socket")
	i.Folder("/root", 0o700, 0)
	i.Folder("/home/admin", 0o700, 1000)
	i.Folder("/home/guest", 0o700, 1001)
	i.Folder("/var/tmp", 0o1777, 0)
	i.Folder("/var/lib", 0o755, 0)
	i.Folder("/run", 0o755, 0)
	for path, text := range map[string]string{
		"passwd":     "root:*:0:0::/root:/bin/sh\nsshd:*:100:100::/run/sshd:/bin/false\nadmin:*:1000:1000::/home/admin:/bin/sh\nguest:*:1001:1001::/home/guest:/bin/sh\n",
		"group":      "root:x:0:\nadmin:x:1000:\nguest:x:1001:\n",
		"machine-id": "",
		"pam.d/sudo": "auth required pam_permit.so\naccount required pam_permit.so\nsession required pam_permit.so\n",

		"systemd/system/sysinit.target":           "[Unit]\nDefaultDependencies=no\nWants=systemd-journald.service\nAfter=systemd-journald.service\n",
		"systemd/system/basic.target":             "[Unit]\nRequires=sysinit.target\nAfter=sysinit.target\n",
		"systemd/system/multi-user.target":        "[Unit]\nRequires=basic.target\nAfter=basic.target\nAllowIsolate=yes\n",
		"systemd/system/systemd-journald.service": "[Unit]\nDefaultDependencies=no\nRequires=systemd-journald.socket\nAfter=systemd-journald.socket\n[Service]\nType=notify\nExecStart=/usr/lib/systemd/systemd-journald\nStandardOutput=null\n",
		"systemd/journald.conf":                   "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n",
	} {
		i.Text("/etc/"+path, 0o644, text)
	}
	i.Text("/etc/sudoers", 0o440, "Defaults !fqdn\nroot ALL=(ALL) NOPASSWD: ALL\nadmin ALL=(ALL) NOPASSWD: ALL\n")
}

func (i *Image) matches(patterns ...string) {
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		require.NoError(i.lab.t, err)
		i.Programs(paths...)
	}
}

// Machine is a running container.
type Machine struct {
	// Name is the container's, and its DNS name on its network.
	Name string
	IP   string
}

// Start runs a command in a container that may change its own routes.
func (l *Lab) Start(name, network, image string, command ...string) Machine {
	return l.start(name, network, append([]string{"--init", image}, command...)...)
}

// Boot runs systemd in a container of an image with Linux. It may mount, which
// systemd needs, and it sees only its own control groups.
func (l *Lab) Boot(name, network, image string) Machine {
	m := l.start(name, network, "--cap-add", "SYS_ADMIN", "--security-opt", "apparmor=unconfined", "--cgroupns", "private",
		"--tmpfs", "/run", "-e", "container=docker", image,
		"sh", "-c", "mount -t tmpfs tmpfs /sys/fs/cgroup && mount -t cgroup2 cgroup2 /sys/fs/cgroup && exec /usr/lib/systemd/systemd --unit=multi-user.target")
	m.Await(l.t, "systemctl is-active multi-user.target")
	return m
}

func (l *Lab) start(name, network string, args ...string) Machine {
	name = l.Name + "-" + name
	l.Docker(append([]string{"run", "-d", "--name", name, "--network", network, "--cap-add", "NET_ADMIN"}, args...)...)
	return Machine{name, l.Docker("inspect", "-f", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", name)}
}

// Try runs a shell script as root.
func (m Machine) Try(script string) (string, error) {
	return Try(exec.Command("docker", "exec", m.Name, "sh", "-ec", script))
}

// Run is Try for a script that must succeed.
func (m Machine) Run(t testing.TB, script string) string {
	t.Helper()
	out, err := m.Try(script)
	require.NoError(t, err, out)
	return out
}

// Await repeats a script until it succeeds.
func (m Machine) Await(t testing.TB, script string) {
	t.Helper()
	Await(t, func() error {
		_, err := m.Try(script)
		return err
	})
}

// Sshd adds OpenSSH's server, without any configuration.
func (i *Image) Sshd() {
	i.Programs("/usr/sbin/sshd")
	// Newer ones are several programs.
	i.matches("/usr/lib/openssh/sshd-*")
}
