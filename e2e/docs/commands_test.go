// Package docs tests the manual: it runs the commands, and follows the links.
//
// The sh blocks of a page run in order, in one shell and an empty folder, after
// reader.sh. What the page tells its reader to do in words goes in a comment,
// which runs where it stands:
//
//	<!-- test: cp "$shown" balances.csv -->
//
// $shown is a file that holds the last block in another language.
package docs

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/internal/procnet"
)

const (
	// toolMissing is the status with which reader.sh asks for a skip.
	toolMissing = 77
	// A page has the ports 7100 to 7139, moved to where they are free.
	firstPort, ports = 7100, 40
)

var (
	pages = []string{"README.md", "docs/cli.md", "docs/founding.md", "docs/configuration.md", "docs/governance.md",
		"docs/recovery.md", "docs/rpc.md", "docs/sdk.md", "docs/proofs.md", "docs/applications.md", "docs/generals.md"}
	// meantToFail are the commands that a page shows for their exit status of 1.
	meantToFail = []string{"tagma generals -m 1 -n 3 --traitors 2"}

	part = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$|^<!-- test:(.*?)-->$")
	port = regexp.MustCompile(`:71[0-3][0-9]\b`)
	host = regexp.MustCompile(`\b[a-z.]+\.example:|\b0\.0\.0\.0:`)
)

//go:embed reader.sh
var prelude string

// reader does what pages say, with the programs of a checkout.
type reader struct {
	checkout string
	tagma    procnet.Binary
}

// script turns a page into a shell script, with every address moved to loopback.
func (r reader) script(page string, basePort int) string {
	page = host.ReplaceAllString(page, "127.0.0.1:")
	page = port.ReplaceAllStringFunc(page, func(text string) string {
		number, _ := strconv.Atoi(text[1:])
		return fmt.Sprint(":", number-firstPort+basePort)
	})
	page = strings.ReplaceAll(page, "/path/to/tagma", `"$checkout"`)
	for _, command := range meantToFail {
		page = strings.ReplaceAll(page, "\n"+command, "\nfails "+command)
	}
	var script strings.Builder
	script.WriteString(prelude)
	for _, match := range part.FindAllStringSubmatch(page, -1) {
		switch language, block, comment := match[1], match[2], match[3]; {
		case comment != "":
			script.WriteString(comment + "\n")
		case language == "sh":
			// The shell would let a command fail unnoticed before &&.
			script.WriteString(strings.ReplaceAll(block, " && ", "; "))
		default:
			fmt.Fprintf(&script, "cat >\"$shown\" <<'END OF BLOCK'\n%sEND OF BLOCK\n", block)
		}
	}
	return script.String()
}

// follow runs a page, and returns all that its commands printed.
func (r reader) follow(t *testing.T, page string) (string, error) {
	basePort, err := procnet.FreePorts(ports)
	require.NoError(t, err)
	// When this pipe closes, even because the test was killed, reader.sh ends all that it started.
	lifeline, held, err := os.Pipe()
	require.NoError(t, err)
	defer lifeline.Close()
	defer held.Close()
	scratch := t.TempDir()
	log, err := os.Create(filepath.Join(scratch, "output"))
	require.NoError(t, err)
	defer log.Close()

	shell := exec.Command("bash", "-c", r.script(page, basePort))
	shell.Dir, shell.Stdout, shell.Stderr, shell.ExtraFiles = t.TempDir(), log, log, []*os.File{lifeline}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	shell.Env = slices.Concat(r.tagma.Command(t.Context()).Env,
		[]string{"checkout=" + r.checkout, "binary=" + string(r.tagma), "scratch=" + scratch, fmt.Sprint("base_port=", basePort)})
	failure := shell.Run()
	output, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	return string(output), failure
}

func TestCommands(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	tagma, err := procnet.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	r := reader{checkout, tagma}

	for _, name := range pages {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			page, err := os.ReadFile(filepath.Join(checkout, name))
			require.NoError(t, err)
			output, err := r.follow(t, string(page))
			if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == toolMissing {
				t.Skip(output)
			}
			require.NoError(t, err, output)
		})
	}
	t.Run("a wrong command is noticed", func(t *testing.T) {
		for _, line := range []string{"tagma keys show lost.key && true", "tagma status | cat", "tagma run --home nowhere", "echo $unset", "fails true"} {
			output, err := r.follow(t, "```sh\n"+line+"\necho went on\n```\n")
			require.Error(t, err, line)
			require.NotContains(t, output, "went on", line)
		}
	})
}
