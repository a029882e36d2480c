package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
)

func TestStatusSaysWhatTheNodeIsDoing(t *testing.T) {
	for want, status := range map[string]client.Status{
		"(following)":                     {},
		"(voting)":                        {Voting: true},
		"(catching up)":                   {Voting: true, Syncing: true},
		"(fetching a snapshot, 25% done)": {Syncing: true, SnapshotProgress: 0.25},
	} {
		var text strings.Builder
		writeStatus(&text, &status)
		require.Contains(t, text.String(), want)
	}
}
