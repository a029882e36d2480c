package report

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/consensus/generals/traitor"
	"github.com/tagma-ledger/tagma/node/drill"
)

func play(t *testing.T, plan drill.Plan, traitors ...generals.ID) *drill.Outcome {
	plan.Traitors = traitors
	outcome, err := plan.Play(t.Context(), drill.Memory{})
	require.NoError(t, err)
	return outcome
}

func traceText(o *drill.Outcome, depth int) string {
	var text strings.Builder
	NewTrace(o, 1, depth).WriteText(&text)
	_, tree, _ := strings.Cut(text.String(), "\n\n")
	return strings.ReplaceAll(tree, "\t", " ")
}

func TestTraces(t *testing.T) {
	require.Equal(t, `0 attack → attack (2 of 3)
├─ 0-2 attack
└─ 0-3* retreat
`, traceText(play(t, drill.NewPlan(generals.OM, 4, 1), 3), 0))

	silent := drill.NewPlan(generals.OM, 3, 1)
	silent.Strategy = traitor.Silent
	require.Equal(t, `0 attack → retreat (no majority)
└─ 0-2* nothing
`, traceText(play(t, silent, 2), 0))

	require.Equal(t, `choice 2 accepted → retreat
├─ 0* attack
└─ 0-2 retreat
`, traceText(play(t, drill.NewPlan(generals.SM, 3, 1), 0), 0))
}

func TestALargeTreeIsFoldedUnlessAskedFor(t *testing.T) {
	outcome := play(t, drill.NewPlan(generals.OM, 13, 4))
	require.Equal(t, 1+11, strings.Count(traceText(outcome, 0), "\n"))
	require.Contains(t, traceText(outcome, 0), "0-12 attack → attack (10 relays folded)")
	require.Equal(t, 1+11+110, strings.Count(traceText(outcome, 2), "\n"))
	require.ErrorContains(t, NewTrace(outcome, 1, 3).SavePicture(filepath.Join(t.TempDir(), "a.svg")), "1112 paths")
}

func TestSummaryJSON(t *testing.T) {
	encoded, err := json.Marshal(Summarize(play(t, drill.NewPlan(generals.OM, 4, 1), 3)))
	require.NoError(t, err)
	require.JSONEq(t, `{
		"algorithm": "om", "n": 4, "m": 1, "commander": 0, "order": "attack", "traitors": [3],
		"rounds": 2, "messages": 9, "batches": 9, "bytes": 296, "dropped": {},
		"perRound": [{"orders": 3, "formula": 3}, {"orders": 6, "formula": 6}],
		"decisions": {"0": "attack", "1": "attack", "2": "attack"}, "agreement": true, "validity": true
	}`, string(encoded))
}

func TestAValueStaysTextInAPicture(t *testing.T) {
	plan := drill.NewPlan(generals.OM, 4, 1)
	plan.Order = "<script>&"
	name := filepath.Join(t.TempDir(), "tree.SVG")
	require.NoError(t, NewTrace(play(t, plan, 3), 1, 0).SavePicture(name))
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	var picture struct {
		Labels []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(data, &picture))
	require.Subset(t, picture.Labels, []string{"0   <script>& → <script>& (2 of 3)", "0-2   <script>&", "0-3*   retreat"})
}
