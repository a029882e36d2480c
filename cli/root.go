// Package cli is the tagma command line, around any application:
//
//	func main() { cli.Main(myApplication{}) }
//
// It holds flags and printing only. It may import every other package.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/ledger/app"
)

// program is what all commands share. Each command is a method of it.
type program struct {
	app  app.Application
	json bool // --json
}

// The groups under which help lists the commands.
const (
	groupTry     = "try"
	groupUse     = "use"
	groupOperate = "operate"
	groupStudy   = "study"
)

// Main runs the command that os.Args names and exits: with 0, or with 1 after one
// line on standard error that names the cause. SIGINT and SIGTERM cancel the
// command's context, and a second signal ends the process at once.
func Main(application app.Application) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	root := (&program{app: application}).root()
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), oneLine(err.Error()))
		os.Exit(1)
	}
	os.Exit(0)
}

func (p *program) root() *cobra.Command {
	root := &cobra.Command{
		Use:               filepath.Base(os.Args[0]),
		Short:             "A ledger that several organisations run together without trusting one another",
		Example:           "  tagma devnet --pay   # start four validators here, and commit a first payment",
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: readEnv,
	}
	root.PersistentFlags().BoolVar(&p.json, "json", false, "print the result as JSON")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	section := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
			root.AddCommand(cmd)
		}
	}
	section(groupTry, "Try it:",
		p.devnetCommand(),
		p.testnetCommand(),
	)
	section(groupUse, "Use a ledger:",
		p.keysCommand(),
		p.txCommand(),
		p.queryCommand(),
		p.statusCommand(),
		p.verifyCommand(),
	)
	section(groupOperate, "Operate a network:",
		p.initCommand(),
		p.genesisCommand(),
		p.govCommand(),
		p.runCommand(),
		p.healthCommand(),
		p.doctorCommand(),
		p.backupCommand(),
		p.restoreCommand(),
		p.recoverCommand(),
	)
	section(groupStudy, "Measure and study:",
		p.loadCommand(),
		p.simCommand(),
		p.generalsCommand(),
		p.compareCommand(),
	)
	root.AddCommand(p.versionCommand())
	return root
}

// parent makes a command that only holds others. Unlike cobra's own, it fails
// when the next word is not one of them.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		var names []string
		for _, child := range cmd.Commands() {
			names = append(names, child.Name())
		}
		return fmt.Errorf("unknown command %q: %s has %s", args[0], cmd.CommandPath(), strings.Join(names, ", "))
	}}
	// The flags belong to the misspelt command, which is the error to report.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.AddCommand(children...)
	return cmd
}

// arguments accepts from least to most positional arguments, and otherwise
// shows the command's usage line.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %.80q; usage: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}

// requireFlags marks flags of cmd as required.
func requireFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}
