package monitoring_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/node/nodetest"
)

var (
	metricName = regexp.MustCompile(`\b(?:tagma|process|go)_[a-z0-9]+_[a-z0-9_]+\b`)
	sampleName = regexp.MustCompile(`(?m)^[a-z]\w+`)
	alertName  = regexp.MustCompile(`alert: (\w+)`)
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// unexported returns the metrics that text names and a scrape has no sample or family of.
func unexported(text, scrape string) []string {
	exported := sampleName.FindAllString(scrape, -1)
	return slices.DeleteFunc(metricName.FindAllString(text, -1), func(name string) bool { return slices.Contains(exported, name) })
}

func TestARunningNodeExportsEveryMetricThatIsNamed(t *testing.T) {
	nodetest.Run(t, nodetest.Options{New: func() app.Application { return accounts.New() }, Validators: 2}, func(n *nodetest.Network) {
		mint, err := accounts.Encode(accounts.Mint(1))
		require.NoError(t, err)
		n.Send(n.Keys[0], mint)
		queries, manual := read(t, "dashboard.json")+read(t, "alerts.yml"), read(t, "../docs/monitoring.md")
		require.Greater(t, len(metricName.FindAllString(queries, -1)), 50)

		require.EventuallyWithT(t, func(c *assert.CollectT) {
			response, err := http.Get(n.Client.URL() + "/metrics")
			require.NoError(c, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			require.NoError(c, err)
			scrape := string(body)

			require.Empty(c, unexported(queries, scrape))
			// The manual names a histogram without the suffixes of its samples.
			require.Empty(c, unexported(manual, strings.ReplaceAll(scrape, "# TYPE ", "")))
			require.Equal(c, []string{"tagma_consensus_heigth"}, unexported("max(tagma_consensus_heigth) - tagma_consensus_height", scrape))
			for _, sample := range []string{"tagma_consensus_power 1", `tagma_member_voting{member="node1"} 1`, "tagma_consensus_block_latency_seconds_count 1"} {
				require.Contains(c, scrape, "\n"+sample+"\n")
			}
		}, time.Minute, 100*time.Millisecond)
	})
}

func TestEveryAlertIsTestedAndInTheManual(t *testing.T) {
	alerts := alertName.FindAllStringSubmatch(read(t, "alerts.yml"), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		require.Contains(t, read(t, "alerts_test.yml"), `alertname="`+alert[1]+`"`)
		require.Contains(t, read(t, "../docs/monitoring.md"), "`"+alert[1]+"`")
	}
}

func promtool(t *testing.T, args ...string) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not installed; Debian has it in the package prometheus")
	}
	out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	// go test keeps a result until something that the test itself read changes.
	for _, path := range []string{"alerts.yml", "alerts_test.yml", "prometheus.yml"} {
		read(t, path)
	}
	promtool(t, "test", "rules", "alerts_test.yml")
	promtool(t, "check", "config", "prometheus.yml")
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "dashboard.json")), &dashboard))
	var rules []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, fmt.Sprintf("{record: query%d, expr: %q}", len(rules), strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")))
		}
	}
	require.NotEmpty(t, rules)
	path := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(path, []byte("groups: [{name: dashboard, rules: ["+strings.Join(rules, ", ")+"]}]"), 0o600))
	promtool(t, "check", "rules", path)
}
