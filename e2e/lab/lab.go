// Package lab gives tests their own Docker images, networks and containers, and
// removes them afterwards. It pulls nothing: images are made of this machine's files,
// which must be Debian's. It imports nothing of Tagma.
package lab

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// switchVariable asks for these tests. Its value goes into the label tagma-test-run of all they make.
	switchVariable = "TAGMA_TEST_CONTAINERS"
	// packagesVariable may name a folder of unpacked Debian packages, which count as installed.
	packagesVariable = "TAGMA_TEST_PACKAGES"

	// Patience is how long a test waits for anything.
	Patience = 4 * time.Minute
)

// Lab is one test's share of Docker.
type Lab struct {
	// Name starts the name of all that the lab makes.
	Name string
	// Checkout is the project's root folder.
	Checkout string

	t *testing.T
}

// New skips the test unless containers were asked for and Docker answers.
func New(t *testing.T) *Lab {
	if os.Getenv(switchVariable) == "" {
		t.Skipf("this test needs Docker and takes minutes: run .ci/containers, or set %s=1", switchVariable)
	}
	if _, err := Try(exec.Command("docker", "info")); err != nil {
		t.Skipf("Docker does not answer: %v", err)
	}
	l := &Lab{Name: "tagmatest" + strings.ToLower(rand.Text()[:10]), t: t}
	l.Checkout = filepath.Dir(Run(t, exec.Command("go", "env", "GOMOD")))
	t.Cleanup(func() {
		// Containers and built images inherit the label of their base.
		l.sweep([]string{"ps", "-aq"}, "rm", "-fv")
		l.sweep([]string{"network", "ls", "-q"}, "network", "rm")
		l.sweep([]string{"volume", "ls", "-q"}, "volume", "rm")
		l.sweep([]string{"images", "-q"}, "rmi", "-f")
	})
	return l
}

func (l *Lab) sweep(list []string, remove ...string) {
	list = append(list, "--filter", "label=tagma-test="+l.Name)
	// An image cannot go before those that are built on it.
	for range 4 {
		if ids := strings.Fields(l.Docker(list...)); len(ids) > 0 {
			_, _ = Try(exec.Command("docker", append(remove, ids...)...))
		}
	}
	if left := l.Docker(list...); left != "" {
		l.t.Errorf("docker %s left %s", strings.Join(remove, " "), left)
	}
}

// Labels mark what the lab removes, as name=value.
func (l *Lab) Labels() []string {
	return []string{"tagma-test=" + l.Name, "tagma-test-run=" + os.Getenv(switchVariable)}
}

// Docker runs a docker command that must succeed.
func (l *Lab) Docker(args ...string) string {
	l.t.Helper()
	return Run(l.t, exec.Command("docker", args...))
}

// Network makes a network from which only this machine can be reached, and returns its name.
func (l *Lab) Network() string {
	labels := l.Labels()
	l.Docker("network", "create", "--internal", "--label", labels[0], "--label", labels[1], l.Name)
	return l.Name
}

// Try runs cmd and returns its standard output, trimmed. An error holds its standard error.
func Try(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%.200s: %w\n%s", cmd, err, stderr.Bytes())
	}
	return strings.TrimSpace(string(out)), err
}

// Run is Try for a command that must succeed.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := Try(cmd)
	require.NoError(t, err, out)
	return out
}

// Await waits until check returns nil.
func Await(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(300 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			require.NoError(t, err)
		}
	}
}

// Example returns the first block of shell commands under a heading of a page in docs/.
func (l *Lab) Example(page, heading string) string {
	text, err := os.ReadFile(filepath.Join(l.Checkout, "docs", page))
	require.NoError(l.t, err)
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	_, block, found := strings.Cut(section, "```sh\n")
	require.True(l.t, found, "%s has no commands under %q", page, heading)
	block, _, _ = strings.Cut(block, "```")
	return block
}
