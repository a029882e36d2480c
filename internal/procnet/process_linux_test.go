package procnet_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/internal/procnet"
)

func start(t *testing.T, cmd *exec.Cmd) *procnet.Process {
	p, err := procnet.StartProcess(cmd, filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	return p
}

// awaitState waits for one of the kernel's state letters, or "X" for a process that is gone.
func awaitState(t *testing.T, pid int, states string) {
	require.Eventually(t, func() bool {
		proc, _ := procfs.NewProc(pid)
		stat, err := proc.Stat()
		if err != nil || proc.PID != pid {
			stat.State = "X"
		}
		return strings.Contains(states, stat.State)
	}, time.Minute, 5*time.Millisecond)
}

func TestProcessFreezesThawsAndDies(t *testing.T) {
	p := start(t, exec.Command("sleep", "600"))
	p.Freeze()
	awaitState(t, p.PID(), "T")
	require.True(t, p.Running() && p.Frozen())
	p.Thaw()
	awaitState(t, p.PID(), "S")
	usage, err := p.Usage()
	require.NoError(t, err)
	require.Positive(t, usage.PeakRSS)
	p.Freeze()
	require.ErrorContains(t, p.Stop(), "terminated")
	require.False(t, p.Running())
}

func TestAwaitReportsACrashWithItsLog(t *testing.T) {
	p := start(t, exec.Command("sh", "-c", "echo last words >&2; exit 3"))
	never := errors.New("never")
	err := p.Await(t.Context(), func() error { return never })
	require.ErrorIs(t, err, never)
	require.ErrorContains(t, err, "exit status 3")
	require.ErrorContains(t, err, "last words")
}

func TestChildDiesWithItsParent(t *testing.T) {
	const variable = "PROCNET_PARENT_LOG"
	if log := os.Getenv(variable); log != "" {
		child, err := procnet.StartProcess(exec.Command("sleep", "600"), log)
		require.NoError(t, err)
		fmt.Println(child.PID())
		require.NoError(t, child.Wait())
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run="+t.Name())
	cmd.Env = append(os.Environ(), variable+"="+filepath.Join(t.TempDir(), "child"))
	parent, pid := start(t, cmd), 0
	require.NoError(t, parent.Await(t.Context(), func() (err error) {
		pid, err = strconv.Atoi(strings.TrimSpace(parent.Log()))
		return err
	}))
	awaitState(t, pid, "S")
	parent.Kill()
	awaitState(t, pid, "XZ")
}
