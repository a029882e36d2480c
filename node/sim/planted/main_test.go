package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryPatchStillApplies(t *testing.T) {
	const root = "../../.."
	require.GreaterOrEqual(t, len(allBugs()), 10)
	for _, name := range allBugs() {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			_, err := plant(name, root, dir)
			require.NoError(t, err)

			patch, err := patches.ReadFile(name + ".patch")
			require.NoError(t, err)
			file := patchedFile.FindStringSubmatch(string(patch))[1]
			original, err := os.ReadFile(filepath.Join(root, file))
			require.NoError(t, err)
			patched, err := os.ReadFile(filepath.Join(dir, file))
			require.NoError(t, err)
			require.NotEqual(t, original, patched)
		})
	}
}
