package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

const pageTestImports = `package main
import (
	"crypto/sha256"
	"testing"
	"github.com/stretchr/testify/require"
	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/node/nodetest"
)
`

// The program and the test on the page about applications build and pass outside Tagma's module.
func TestTheProgramInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../docs/applications.md")
	if os.IsNotExist(err) {
		t.Skip("this example has been copied out of Tagma's tree")
	}
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(page, -1)
	require.Len(t, blocks, 2)
	dir := t.TempDir()
	program, test := filepath.Join(dir, "main.go"), filepath.Join(dir, "main_test.go")
	require.NoError(t, os.WriteFile(program, blocks[0][1], 0o600))
	require.NoError(t, os.WriteFile(test, append([]byte(pageTestImports), blocks[1][1]...), 0o600))
	out, err := exec.Command("go", "test", "-v", program, test).CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS")
}
