package cli

import (
	"os"
	"regexp"
	"runtime/debug"
	"strings"
)

var (
	safeWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-]+$`)
	// go run keeps its binary under go-build, in the cache or in a temporary folder.
	goRunBinary = regexp.MustCompile(`/go-build[0-9]+/b[0-9]+/exe/[^/]+$|/[0-9a-f]{2}/[0-9a-f]{64}-d/[^/]+$`)
)

// commandLine spells a call of this program so that it can be pasted into a shell
// in the same folder.
func commandLine(args ...string) string {
	words := []string{os.Args[0]}
	if info, ok := debug.ReadBuildInfo(); ok && goRunBinary.MatchString(os.Args[0]) {
		words = []string{"go", "run", info.Path}
		local := "." + strings.TrimPrefix(info.Path, info.Main.Path)
		if _, err := os.Stat("go.mod"); err == nil && info.Main.Path != "" {
			words[2] = local
		} else if info.Main.Version != "(devel)" && info.Main.Version != "" {
			words[2] += "@" + info.Main.Version
		}
	}
	words = append(words, args...)
	for i, word := range words {
		if !safeWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
