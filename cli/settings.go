package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/node/home"
)

// settingFlags gives cmd a flag for each setting of config.toml. The function that
// it returns lists the overrides: the environment's, and then the flags'.
func settingFlags(cmd *cobra.Command) func() []home.Override {
	given := map[string]*settingValue{}
	for _, setting := range home.Settings() {
		given[setting.Key()] = &settingValue{Setting: setting}
		flag := cmd.Flags().VarPF(given[setting.Key()], setting.Flag(), "", setting.Help)
		if setting.Switch {
			flag.NoOptDefVal = "true"
		}
	}
	return func() []home.Override {
		overrides := home.Environment(os.Environ())
		for _, setting := range home.Settings() {
			if texts := given[setting.Key()].texts; texts != nil {
				overrides = append(overrides, setting.Override("--"+setting.Flag(), strings.Join(texts, ",")))
			}
		}
		return overrides
	}
}

// settingValue is a pflag.Value that keeps the text for package home to read.
type settingValue struct {
	home.Setting
	texts []string
}

func (v *settingValue) String() string { return "" }

func (v *settingValue) Set(text string) error {
	if !v.List {
		v.texts = nil
	}
	v.texts = append(v.texts, text)
	return nil
}

func (v *settingValue) Type() string {
	switch {
	case v.Switch:
		return "bool"
	case v.List:
		return "list"
	}
	return "value"
}
