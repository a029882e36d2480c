package tagma_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	testFunction = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
	testMention  = regexp.MustCompile("`([\\w./]*(?:Test|Fuzz)\\w+)`")
)

func TestTheThreatModelNamesRealTests(t *testing.T) {
	exists := map[string]bool{}
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range testFunction.FindAllStringSubmatch(string(source), -1) {
			exists[filepath.Base(filepath.Dir(path))+"."+match[1]] = true
		}
		return err
	}))
	page, err := os.ReadFile("docs/threat-model.md")
	require.NoError(t, err)
	mentions := testMention.FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, mentions)
	for _, mention := range mentions {
		require.True(t, exists[mention[1]], "there is no test %s", mention[1])
	}
}
