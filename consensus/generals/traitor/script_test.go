package traitor

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/consensus/generals"
)

const sample = `send = [
  { path = [0], to = [1, 2], value = "attack" },
  { path = [0, 3], to = [1], silent = true },
]
`

var run = generals.Run{Algorithm: generals.OM, N: 4, M: 1, Delta: time.Second, MaxValueBytes: 8}

func TestScriptsAsPeopleSaveThem(t *testing.T) {
	want := Script{
		{Path: generals.NewPath(0), To: 1, Value: generals.Attack},
		{Path: generals.NewPath(0), To: 2, Value: generals.Attack},
		{Path: generals.NewPath(0, 3), To: 1, Silent: true},
	}
	for _, text := range []string{
		sample,
		strings.ReplaceAll(sample, "\n", "\r\n\r\n"),
		strings.NewReplacer("attack", "Attack", "path", "Path").Replace(sample),
		"[[send]]\npath=[0]\nto=[1,2]\nvalue='attack'\n[[send]]\npath=[0,3]\nto=[1]\nsilent=true",
	} {
		script, err := ParseScript([]byte(text))
		require.NoError(t, err)
		require.Equal(t, want, script)
		require.Equal(t, []generals.ID{0, 3}, script.Senders())
	}
}

func TestBadScriptsNameTheCause(t *testing.T) {
	entry := func(fields string) string { return "\nsend = [{ " + fields + " }]" }
	for text, want := range map[string]string{
		"":                                    "fixes no order",
		strings.Repeat("#\n", MaxScriptBytes): "at most 1048576 bytes",
		entry(`path = [0], too = [1], value = "a"`):            `line 2: the keys are`,
		entry(`path = [0], to = [1], value = attack`):          "line 2",
		entry(`path = [0], to = [300], value = "a"`):           "300",
		entry(`path = [0], to = [1]`):                          "entry 1 needs",
		entry(`path = [0], to = [1], value = "", silent=true`): "entry 1 needs",
		entry(`path = [], to = [1], value = "a"`):              "entry 1 needs",
		entry(`path = [0], to = [4], value = "a"`):             "the generals are 0 to 3",
		entry(`path = [0], to = [1, 1], value = "a"`):          "fixed twice",
		entry(`path = [0], to = [1], value = "far too long"`):  "at most 8 bytes",
		entry(`path = [0, 2], to = [1], value = "a"`):          "general 2, is not a traitor",
		entry(`path = [0, 3], to = [3], value = "a"`):          "includes the receiver",
		entry(`path = [0, 2, 3], to = [1], value = "a"`):       "too long in OM(1)",
	} {
		script, err := ParseScript([]byte(text))
		if err == nil {
			err = script.Validate(run, []generals.ID{0, 3})
		}
		require.ErrorContains(t, err, want)
	}
}

func TestAScriptOverridesEveryStrategy(t *testing.T) {
	for _, strategy := range Strategies() {
		plot := &Plot{Run: run, Order: generals.Attack, Traitors: []generals.ID{0}, Strategy: strategy}
		plot.Script = Script{{Path: generals.NewPath(0), To: 1, Value: "camp"}}
		victim := generals.New(generals.Run{Algorithm: generals.OM, N: 4, Delta: time.Second, MaxValueBytes: 8}, 1, "", generals.Keys{})
		for _, envelope := range New(plot, 0, nil).Tick(0) {
			if envelope.To == 1 {
				victim.Receive(0, 0, envelope.Data)
			}
		}
		decision, _ := victim.Decision()
		require.EqualValues(t, "camp", decision, strategy)
	}
}

func FuzzParseScript(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		script, err := ParseScript(data)
		if err == nil && script.Validate(run, script.Senders()) == nil {
			require.LessOrEqual(t, len(script), 9, "OM(1) among four has nine orders")
		}
	})
}
