package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/node/home"
)

var exampleCall = regexp.MustCompile("(?m)(?:^ *|[`(]|[|&] )tagma ([a-z][^|>#&()`…\n]*)")

// requireRealCalls checks that each call of tagma in text names a command, and only its flags.
func requireRealCalls(t *testing.T, text string) {
	root := (&program{app: accounts.New()}).root()
	root.InitDefaultCompletionCmd()
	for _, match := range exampleCall.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
		words := strings.Fields(match[1])
		called, rest, err := root.Find(words)
		require.NoError(t, err, match[0])
		if called.HasSubCommands() && called.Args == nil {
			require.Empty(t, rest, match[0])
		}
		called.InitDefaultHelpFlag()
		for _, word := range words {
			if name, isFlag := strings.CutPrefix(word, "--"); isFlag {
				name, _, _ = strings.Cut(name, "=")
				require.NotNil(t, called.Flag(name), "%s has no flag %s", called.CommandPath(), word)
			}
		}
	}
}

func TestEveryCommandHasAnExampleThatNamesRealFlags(t *testing.T) {
	for commands := []*cobra.Command{(&program{app: accounts.New()}).root()}; len(commands) > 0; commands = commands[1:] {
		cmd := commands[0]
		require.True(t, cmd.Example != "" || cmd.HasSubCommands(), "%s has no example", cmd.CommandPath())
		requireRealCalls(t, cmd.Example)
		commands = append(commands, cmd.Commands()...)
	}
}

func TestTheManualNamesRealCommandsAndEverySetting(t *testing.T) {
	var manual string
	for _, page := range []string{"cli", "founding", "configuration", "governance", "recovery", "proofs", "generals"} {
		text, err := os.ReadFile("../docs/" + page + ".md")
		require.NoError(t, err)
		manual += string(text)
	}
	requireRealCalls(t, manual)
	documented := home.DefaultConfig()
	for _, setting := range home.Settings() {
		row := regexp.MustCompile("\\| `" + setting.Key() + "` \\| (?:`(.*?)` )?\\|").FindStringSubmatch(manual)
		require.NotNil(t, row, "docs/configuration.md lacks %s", setting.Key())
		require.NoError(t, documented.Apply(setting.Override("docs/configuration.md", row[1])))
	}
	require.Equal(t, home.DefaultConfig(), documented, "the defaults in docs/configuration.md")
}
