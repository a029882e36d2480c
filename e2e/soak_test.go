package e2e

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/internal/procnet"
)

func (n *network) get(url string) string {
	n.t.Helper()
	request, err := http.NewRequestWithContext(n.ctx, http.MethodGet, url, nil)
	require.NoError(n.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(n.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(n.t, err)
	return string(body)
}

// metrics has a node's series under their names with their labels.
func (n *network) metrics(node int) map[string]float64 {
	n.t.Helper()
	series := map[string]float64{}
	for line := range strings.Lines(n.get(n.Nodes[node].Client.URL() + "/metrics")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		series[name], _ = strconv.ParseFloat(value, 64)
	}
	return series
}

const heapMetric = "go_memstats_heap_alloc_bytes"

// collected is metrics just after a garbage collection.
func (n *network) collected(node int) map[string]float64 {
	n.get("http://" + n.Nodes[node].Config.Debug.PprofListen.String() + "/debug/pprof/heap?gc=1")
	return n.metrics(node)
}

// levelsOff reports whether the last third of the samples comes back down to about
// the peak of the middle third. That passes a sawtooth, and fails a steady rise.
func levelsOff(samples []float64) bool {
	third := len(samples) / 3
	return slices.Min(samples[2*third+third/2:]) <= 1.1*slices.Max(samples[third:2*third])
}

func TestALeakDoesNotLevelOff(t *testing.T) {
	require.True(t, levelsOff([]float64{1, 5, 9, 2, 6, 9, 3, 9, 4}))
	require.False(t, levelsOff([]float64{1, 2, 3, 4, 5, 6, 7, 8, 9}))
}

func TestSoak(t *testing.T) {
	if *long == 0 {
		t.Skip("run it with -long 2m, or longer")
	}
	n := start(t, procnet.Options{})
	watch := func(phase string) {
		const samples = 30
		var taken [3][]map[string]float64
		for range samples {
			time.Sleep(*long / 3 / samples)
			for node := range taken {
				taken[node] = append(taken[node], n.collected(node))
			}
		}
		for _, name := range []string{heapMetric, "go_goroutines", "tagma_p2p_streams", "process_open_fds"} {
			for node := range taken {
				var values []float64
				for _, sample := range taken[node] {
					require.Contains(t, sample, name)
					values = append(values, sample[name])
				}
				t.Logf("%-11s node%d %-28s peak of each third: %10.0f %10.0f %10.0f  levels off: %v", phase, node, name,
					slices.Max(values[:samples/3]), slices.Max(values[samples/3:2*samples/3]), slices.Max(values[2*samples/3:]), levelsOff(values))
				assert.True(t, levelsOff(values), "%s: %s on node%d: %v", phase, name, node, values)
			}
		}
	}
	watch("idle")
	traffic := n.load(3, 50)
	n.goesOn(traffic, 120_000) // past two rounds of write-behind, whose backlog grows the heap until then
	watch("loaded")
	n.Nodes[3].Kill()
	watch("a peer down")
	t.Logf("%d transfers", len(traffic.stop(t)))
}
