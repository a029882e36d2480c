package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

// devnetLayout is where devnet keeps its chain unless told otherwise.
const devnetLayout testnet.Layout = "tagma-devnet"

// openingFlags describe the part of a genesis that is not its members.
type openingFlags struct {
	fund, consensus string
	issuers         []string
	settings        []string
}

func newOpeningFlags(cmd *cobra.Command) *openingFlags {
	o, flags := new(openingFlags), cmd.Flags()
	flags.StringVar(&o.fund, "fund", "", "CSV `file` of starting balances: address,amount")
	flags.StringSliceVar(&o.issuers, "issuer", nil, "an `address` that may open accounts, mint and burn (repeatable)")
	flags.StringVar(&o.consensus, "consensus", string(chain.PBFT), "the `engine`: pbft or om")
	flags.StringArrayVar(&o.settings, "setting", nil, "`name=value` for a custom application to read (repeatable)")
	return o
}

func (o *openingFlags) engine() chain.Engine { return chain.Engine(strings.ToLower(o.consensus)) }

// fill sets the starting state of opening.
func (o *openingFlags) fill(opening *chain.Opening) (err error) {
	for _, text := range o.issuers {
		issuer, err := parseAddress(text)
		if err != nil {
			return fmt.Errorf("--issuer: %w", err)
		}
		opening.Issuers = append(opening.Issuers, issuer)
	}
	opening.Settings = map[string]string{}
	for _, text := range o.settings {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return fmt.Errorf("--setting %.80q is not name=value", text)
		}
		opening.Settings[name] = value
	}
	if o.fund != "" {
		opening.Balances, err = founding.ReadBalances(o.fund)
	}
	return err
}

// testnetFlags gives cmd the flags that describe a test network, and returns the
// function that reads them.
func (p *program) testnetFlags(cmd *cobra.Command) func() (testnet.Options, error) {
	options := testnet.Options{App: p.app}
	cmd.Flags().IntVar(&options.Validators, "validators", 4, "how many validators")
	cmd.Flags().IntVar(&options.BasePort, "base-port", home.DefaultPort, "node i has this `port` + 10i for peers, and the next for RPC")
	flags := newOpeningFlags(cmd)
	return func() (testnet.Options, error) {
		var opening chain.Opening
		err := flags.fill(&opening)
		options.Consensus, options.Balances, options.Issuers, options.Settings = flags.engine(), opening.Balances, opening.Issuers, opening.Settings
		return options, err
	}
}

// networkSummary is the result of testnet init and of devnet.
type networkSummary struct {
	GenesisHash crypto.Hash   `json:"genesisHash"`
	Genesis     string        `json:"genesis"`
	Nodes       []nodeSummary `json:"nodes"`
	Accounts    []keySummary  `json:"accounts"`
}

type nodeSummary struct {
	Name string `json:"name"`
	Home string `json:"home"`
	RPC  string `json:"rpc"`
}

func summarise(layout testnet.Layout, genesis *chain.Genesis, urls []string) networkSummary {
	summary := networkSummary{GenesisHash: genesis.Hash(), Genesis: layout.Genesis(), Accounts: []keySummary{}}
	for i, url := range urls {
		summary.Nodes = append(summary.Nodes, nodeSummary{filepath.Base(layout.Home(i)), layout.Home(i), url})
	}
	for i := range testnet.FundedAccounts {
		if key, err := inspectKey(layout.AccountKey(i)); err == nil {
			summary.Accounts = append(summary.Accounts, key)
		}
	}
	return summary
}

func (s *networkSummary) write(w io.Writer) {
	row(w, "genesis", s.GenesisHash)
	for _, node := range s.Nodes {
		row(w, node.Name, node.RPC+"  "+node.Home)
	}
	for _, account := range s.Accounts {
		row(w, "funded", account.Address.String()+"  "+account.File)
	}
}

func (p *program) testnetCommand() *cobra.Command {
	return parent("testnet", "Set up a test network as processes, as containers or on SSH hosts",
		p.testnetInitCommand(),
		p.testnetComposeCommand(),
		p.testnetDeployCommand(),
		p.testnetStatusCommand(),
		p.testnetLogsCommand(),
		p.testnetTunnelCommand(),
		p.testnetLoadCommand(),
		p.testnetStopCommand(),
		p.testnetUpgradeCommand(),
		p.testnetRemoveCommand(),
	)
}

func (p *program) testnetInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init --dir DIR",
		Short: "Write the homes of a test network",
		Long: `Writes DIR/node0, DIR/node1, … and DIR/genesis.json, and never overwrites them.
Each home holds only its own node's keys. Admin keys go to DIR/admin. Without
--fund, three funded keys go to DIR/accounts.`,
		Example: `  tagma testnet init --dir net
  tagma testnet init --dir net --validators 7 --fund balances.csv --issuer bank.key
  tagma testnet init --dir net --hosts 10.0.0.1,10.0.0.2,10.0.0.3,10.0.0.4`,
		Args: arguments(0, 0),
	}
	dir := cmd.Flags().String("dir", "", "the `folder` to write into")
	hosts := cmd.Flags().StringSlice("hosts", nil, "the `host` or host:port of each validator, after commas (default loopback)")
	read := p.testnetFlags(cmd)
	requireFlags(cmd, "dir")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := read()
		if err != nil {
			return err
		}
		if options.Hosts = *hosts; len(*hosts) > 0 && !cmd.Flags().Changed("validators") {
			options.Validators = len(*hosts)
		}
		network, err := testnet.Init(*dir, options)
		if err != nil {
			return err
		}
		var urls []string
		for _, config := range network.Configs {
			urls = append(urls, "http://"+config.RPC.Listen.String())
		}
		summary := summarise(testnet.Layout(*dir), network.Genesis, urls)
		defer note(cmd, "Start each node with: %s", commandLine("run", "--home", summary.Nodes[0].Home))
		return p.print(cmd, summary, summary.write)
	}
	return cmd
}
