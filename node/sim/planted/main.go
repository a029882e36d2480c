// Command planted shows that the simulator finds real bugs. It builds the code with
// each patch in this folder, one at a time and without touching the checkout, and
// runs schedules until one fails. From the root of the checkout:
//
//	go run ./node/sim/planted [-runs 30000] [NAME ...]
//
// It needs git and go, and imports node/sim.
package main

import (
	"context"
	"embed"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/tagma-ledger/tagma/node/sim"
)

//go:embed *.patch
var patches embed.FS

func main() {
	runs := flag.Int("runs", 30_000, "how many schedules a bug may survive")
	hunt := flag.Bool("hunt", false, "plant nothing, and print the report of this build as JSON")
	flag.Parse()
	var err error
	if *hunt {
		debug.SetGCPercent(400)
		err = json.NewEncoder(os.Stdout).Encode(sim.Run(context.Background(), sim.Options{Seed: 1, Runs: *runs}))
	} else {
		err = plantEach(flag.Args(), *runs)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "planted:", err)
		os.Exit(1)
	}
}

func allBugs() []string {
	names, _ := fs.Glob(patches, "*.patch")
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], ".patch")
	}
	return names
}

func plantEach(names []string, runs int) error {
	if len(names) == 0 {
		names = allBugs()
	}
	const format = "%-34s %9v  %-11s  %s\n"
	fmt.Printf(format, "BUG", "SCHEDULES", "CHECK", "FINDING")
	var survivors []string
	for _, name := range names {
		report, err := huntFor(name, runs)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if v := report.Violation; v != nil {
			fmt.Printf(format, name, report.Schedules+1, v.Check, v.Detail)
		} else {
			fmt.Printf(format, name, report.Schedules, "none", "NOT CAUGHT")
			survivors = append(survivors, name)
		}
	}
	if len(survivors) > 0 {
		return fmt.Errorf("%d schedules did not catch %s", runs, strings.Join(survivors, ", "))
	}
	return nil
}

func huntFor(name string, runs int) (*sim.Report, error) {
	dir, err := os.MkdirTemp("", "planted")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	overlay, err := plant(name, ".", dir)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("go", "run", "-overlay", overlay, "./node/sim/planted", "-hunt", fmt.Sprint("-runs=", runs))
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("running the patched build: %w", err)
	}
	report := new(sim.Report)
	return report, json.Unmarshal(output, report)
}

var patchedFile = regexp.MustCompile(`(?m)^\+\+\+ b/(\S+)`)

// plant patches copies of files under root in dir, and returns an overlay for go build.
func plant(name, root, dir string) (overlay string, err error) {
	patch, err := patches.ReadFile(name + ".patch")
	if err != nil {
		return "", fmt.Errorf("there is no such bug; there are %s", strings.Join(allBugs(), ", "))
	}
	replace := map[string]string{}
	for _, match := range patchedFile.FindAllStringSubmatch(string(patch), -1) {
		original, copied := filepath.Join(root, match[1]), filepath.Join(dir, match[1])
		source, err := os.ReadFile(original)
		if err != nil {
			return "", fmt.Errorf("run this from the root of the checkout: %w", err)
		}
		if err := os.MkdirAll(filepath.Dir(copied), 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(copied, source, 0o600); err != nil {
			return "", err
		}
		replace[original] = copied
	}
	apply := exec.Command("git", "apply", "--unidiff-zero")
	apply.Dir, apply.Stdin = dir, strings.NewReader(string(patch))
	if output, err := apply.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the patch no longer applies: %w: %s", err, output)
	}
	overlay = filepath.Join(dir, "overlay.json")
	data, _ := json.Marshal(struct{ Replace map[string]string }{replace}) // strings always encode
	return overlay, os.WriteFile(overlay, data, 0o600)
}
