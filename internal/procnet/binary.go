package procnet

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const module = "github.com/tagma-ledger/tagma"

// Binary is the path of a tagma program.
type Binary string

// Build compiles the tagma of this checkout into dir. Linking takes seconds, so call
// it once, from TestMain or main, and share the result.
func Build(ctx context.Context, dir string) (Binary, error) {
	root, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module))
	if err != nil {
		return "", err
	}
	path, err := filepath.Abs(filepath.Join(dir, "tagma"))
	if err != nil {
		return "", err
	}
	// From its own module, so that it links the versions that a release does.
	_, err = output(exec.CommandContext(ctx, "go", "build", "-C", strings.TrimSpace(root), "-buildvcs=false", "-o", path, "./cmd/tagma"))
	return Binary(path), err
}

// Command prepares a command of the program, which no TAGMA_ variable of the caller's reaches.
func (b Binary) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(b), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TAGMA_") })
	return cmd
}

// Run runs a command and returns its standard output. An error holds its standard error.
func (b Binary) Run(ctx context.Context, args ...string) (string, error) {
	return output(b.Command(ctx, args...))
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(stdout), err
}
