package cli

import (
	"cmp"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// A build without version control at hand sets these with the linker's -X.
var version, commit string

type buildVersion struct {
	Version     string        `json:"version"`
	Commit      string        `json:"commit"`
	Protocol    chain.Version `json:"protocol"`
	Store       int           `json:"store"`
	Application string        `json:"application"`
	Go          string        `json:"go"`
}

func (p *program) version() buildVersion {
	v := buildVersion{Version: version, Commit: commit, Protocol: chain.ProtocolVersion, Store: ledger.FormatVersion, Application: p.app.Name(), Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(v.Version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = cmp.Or(v.Commit, setting.Value)
			}
		}
	}
	v.Version, v.Commit = cmp.Or(v.Version, "(devel)"), cmp.Or(v.Commit, "unknown")
	return v
}

func (p *program) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, the commit, and the protocol and store versions",
		Example: "  tagma version --json",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := p.version()
			return p.print(cmd, v, func(w io.Writer) {
				row(w, "version", v.Version)
				row(w, "commit", v.Commit)
				row(w, "protocol", v.Protocol)
				row(w, "store", v.Store)
				row(w, "application", v.Application)
				row(w, "go", v.Go)
			})
		},
	}
}
