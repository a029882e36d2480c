package procnet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// stopPatience is how long Stop waits before it kills.
	stopPatience = time.Minute
	pollInterval = 10 * time.Millisecond
)

// Process is a child that writes to a log file and, on Linux, dies with its parent.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
	err  error // set before done closes
	// ended is set by Kill and Stop, to tell them from a crash.
	ended, frozen atomic.Bool
}

// StartProcess runs cmd and appends its output to the file log.
func StartProcess(cmd *exec.Cmd, log string) (*Process, error) {
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening a log: %w", err)
	}
	defer file.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = file, file, tiedToParent()
	p, started := &Process{cmd: cmd, log: log, done: make(chan struct{})}, make(chan error)
	go func() {
		// The kernel ties a child to the thread that started it, so keep that one alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", cmd.Path, err)
	}
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has not exited. A frozen one has not.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Done is closed when the process has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns when the process has exited, with an error unless its status was 0.
func (p *Process) Wait() error {
	<-p.done
	if p.err != nil {
		return fmt.Errorf("%w; %s ends:\n%s", p.err, p.log, p.LogTail())
	}
	return nil
}

// Await calls check until it returns nil. It gives up, with check's last error, when
// ctx ends or p exits.
func (p *Process) Await(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pollInterval):
		case <-p.done:
			return fmt.Errorf("the process exited (%v) while this held: %w; %s ends:\n%s", p.cmd.ProcessState, err, p.log, p.LogTail())
		case <-ctx.Done():
			return fmt.Errorf("%w while this held: %w; %s ends:\n%s", ctx.Err(), err, p.log, p.LogTail())
		}
	}
}

// Kill is kill -9. It returns when the process is gone.
func (p *Process) Kill() {
	p.ended.Store(true)
	p.signal(syscall.SIGKILL)
	<-p.done
}

// Stop sends SIGTERM, and returns an error unless the process then exits cleanly.
func (p *Process) Stop() error {
	p.ended.Store(true)
	p.signal(syscall.SIGTERM)
	p.Thaw()
	select {
	case <-p.done:
		return p.Wait()
	case <-time.After(stopPatience):
		p.Kill()
		return errors.Join(fmt.Errorf("no exit within %v of SIGTERM", stopPatience), p.Wait())
	}
}

// Freeze is SIGSTOP: the process falls silent and keeps its connections.
func (p *Process) Freeze() {
	p.frozen.Store(true)
	p.signal(syscall.SIGSTOP)
}

// Frozen reports whether Freeze was called, and Thaw not since.
func (p *Process) Frozen() bool { return p.frozen.Load() }

// Thaw undoes Freeze.
func (p *Process) Thaw() {
	p.signal(syscall.SIGCONT)
	p.frozen.Store(false)
}

// signal can fail only for a child that is gone, which needs none.
func (p *Process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// Log returns all that this process, and earlier ones with the same file, wrote.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LogTail returns the last lines of Log.
func (p *Process) LogTail() string {
	lines := bytes.SplitAfter([]byte(p.Log()), []byte("\n"))
	return string(bytes.Join(lines[max(0, len(lines)-20):], nil))
}

// Usage is what a process has consumed since it started.
type Usage struct {
	// PeakRSS is the most memory that was resident, in bytes.
	PeakRSS uint64
	CPU     time.Duration
}

// Usage reads the figures of a running process. It needs Linux.
func (p *Process) Usage() (Usage, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return Usage{}, fmt.Errorf("reading a process's usage: %w", err)
	}
	status, statusErr := proc.NewStatus()
	stat, statErr := proc.Stat()
	return Usage{status.VmHWM, time.Duration(stat.CPUTime() * float64(time.Second))}, errors.Join(statusErr, statErr)
}
