package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
)

var (
	safeWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-]+$`)
	// go run keeps its binary under go-build, in the cache or in a temporary folder.
	goRunBinary = regexp.MustCompile(`/go-build[0-9]+/b[0-9]+/exe/[^/]+$|/[0-9a-f]{2}/[0-9a-f]{64}-d/[^/]+$`)
)

// invocation is how to start this program again, from any folder.
func invocation() []string {
	info, _ := debug.ReadBuildInfo()
	here, _ := os.Getwd()
	switch self := os.Args[0]; {
	case info != nil && goRunBinary.MatchString(self) && info.Main.Sum != "":
		return []string{"go", "run", info.Path + "@" + info.Main.Version}
	case info != nil && goRunBinary.MatchString(self):
		local := "." + strings.TrimPrefix(info.Path, info.Main.Path)
		if _, err := os.Stat("go.mod"); err != nil {
			local = info.Path
		}
		return []string{"go", "-C", here, "run", local}
	case filepath.Base(self) != self && !filepath.IsAbs(self):
		return []string{filepath.Join(here, self)}
	default:
		return []string{self}
	}
}

// commandLine spells a call of this program so that it can be pasted into a shell.
func commandLine(args ...string) string {
	words := invocation()
	words = append(words, args...)
	for i, word := range words {
		if !safeWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
