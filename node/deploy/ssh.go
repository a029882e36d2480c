package deploy

import (
	"bytes"
	"context"
	_ "embed" // for hostScript
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed host.sh
var hostScript string

// link reaches one host through the system's ssh, so the user's keys, agent, aliases
// and known hosts apply. All its commands share one connection.
type link struct {
	host   Host
	config string // ssh's -F, or empty
	socket string // of the shared connection
}

func (l link) command(ctx context.Context, options []string, remote ...string) *exec.Cmd {
	args := []string{
		"-T", "-o", "BatchMode=yes", "-o", "LogLevel=ERROR", "-o", "ConnectTimeout=15",
		"-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=4",
		"-o", "ControlMaster=auto", "-o", "ControlPersist=60", "-S", l.socket,
	}
	if l.config != "" {
		args = append(args, "-F", l.config)
	}
	if l.host.User != "" {
		args = append(args, "-l", l.host.User)
	}
	if l.host.Port != 0 {
		args = append(args, "-p", strconv.Itoa(int(l.host.Port)))
	}
	cmd := exec.CommandContext(ctx, "ssh", slices.Concat(args, options, []string{"--", l.host.Name}, remote)...)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// run runs a verb of host.sh. stdin and stdout may be nil.
func (l link) run(ctx context.Context, stdin io.Reader, stdout io.Writer, words ...string) error {
	remote := []string{"sh", "-c", hostScript, "host.sh"}
	remote = append(remote, words...)
	for i, word := range remote {
		remote[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	cmd := l.command(ctx, nil, remote...)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	return explain(ctx, cmd)
}

// explain runs cmd, and makes the last thing that it complained of its error.
func explain(ctx context.Context, cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	err := cmd.Run()
	switch cause := lastLine(stderr.String()); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case strings.Contains(cause, "Host key verification failed"):
		return errors.New("its host key is unknown or has changed: log in once with ssh, and check the key")
	case cause != "":
		return errors.New(cause)
	}
	return fmt.Errorf("ssh: %w", err)
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}

// fields reads lines of a name, a separator and a value.
func fields(text, separator string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), separator)
		values[name] = value
	}
	return values
}

// sight is what a host has.
type sight struct {
	node    string // whose home, or empty
	release string // the digest of the one in use, or empty
	running bool
	systemd bool
}

func (l link) look(ctx context.Context) (sight, error) {
	var out strings.Builder
	err := l.run(ctx, nil, &out, "look")
	got := fields(out.String(), "=")
	return sight{got["node"], got["release"], got["running"] == "yes", got["supervisor"] == "systemd"}, err
}

// hostName is the name that ssh connects to, after its aliases.
func (l link) hostName(ctx context.Context) (string, error) {
	var out strings.Builder
	cmd := l.command(ctx, []string{"-G"})
	cmd.Stdout = &out
	err := explain(ctx, cmd)
	return fields(out.String(), " ")["hostname"], err
}

// close ends the shared connection, which would otherwise end after a minute.
func (l link) close() {
	if _, err := os.Stat(l.socket); err == nil {
		_ = l.command(context.Background(), []string{"-O", "exit"}).Run()
	}
}
