package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/internal/textfile"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

func (p *program) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init --name NAME --address HOST:PORT",
		Short: "Make a node's home, its keys and its public member file",
		Long: `Writes config.toml, keys/, data/ and member.json, and never overwrites them.
Share member.json, which holds nothing secret, and nothing else.

The admin key signs changes of membership. Make it with "keys new --kind admin" on a
machine that stays offline, and give its address here.
Without --admin-key, one is written to keys/admin.key for you to move away.`,
		Example: `  tagma init --home north --name north --address ledger.north.example:7100 --encrypt
  tagma init --home audit --name audit --power 0 --genesis genesis.json`,
		Args: arguments(0, 0),
	}
	dir, flags := homeFlag(cmd), cmd.Flags()
	name := flags.String("name", "", "the member's `name`")
	addresses := flags.StringSlice("address", nil, "the `host:port` at which other members reach this node (repeatable)")
	power := flags.Uint64("power", 1, "the voting power to ask for; 0 only follows")
	admin := flags.String("admin-key", "", "the admin key's `address`, or its file")
	genesisPath := flags.String("genesis", "", "the genesis `file` of a network that exists, to copy into the home")
	secret, overrides := newKeyFlags(cmd), settingFlags(cmd)
	requireFlags(cmd, "name")
	cmd.MarkFlagsMutuallyExclusive("admin-key", "encrypt")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		plan := home.Plan{Name: *name, Power: chain.Power(*power)}
		if plan.Addresses, err = parseEach(*addresses, endpoint.ParseAddress); err != nil {
			return fmt.Errorf("--address: %w", err)
		}
		plan.Config = home.ConfigFor(plan.Addresses)
		if err := plan.Config.Apply(overrides()...); err != nil {
			return err
		}
		var genesis *chain.Genesis
		if *genesisPath != "" {
			if genesis, err = p.checkedGenesis(*genesisPath); err != nil {
				return err
			}
			if err := textfile.Absent(filepath.Join(*dir, home.GenesisFile)); err != nil {
				return err
			}
		}
		adminKey, adminFile := crypto.NewPrivateKey(crypto.NewSeed()), filepath.Join(*dir, home.KeysFolder, "admin.key")
		var passphrase string
		if plan.AdminKey = adminKey.Public(); *admin != "" {
			plan.AdminKey, err = parseAddress(*admin)
		} else {
			passphrase, err = secret.passphrase()
		}
		if err != nil {
			return err
		}
		member, err := home.Create(*dir, plan)
		if err == nil && *admin == "" {
			err = keyfile.Create(adminFile, keyfile.Admin, adminKey.Seed(), passphrase)
			defer note(cmd, "The node does not need %s: move it to a safe place.", adminFile)
		}
		if err == nil && genesis != nil {
			err = founding.Write(filepath.Join(*dir, home.GenesisFile), genesis)
		}
		if err != nil {
			return err
		}
		return p.print(cmd, member, func(w io.Writer) {
			row(w, "member", member.Name)
			row(w, "node key", member.NodeKey)
			row(w, "admin key", member.AdminKey)
			row(w, "share", filepath.Join(*dir, home.MemberFile))
		})
	}
	return cmd
}

func parseEach[T any](texts []string, parse func(string) (T, error)) (values []T, err error) {
	values = make([]T, len(texts))
	for i, text := range texts {
		if values[i], err = parse(text); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (p *program) genesisCommand() *cobra.Command {
	return parent("genesis", "Make and check the file that founds a network",
		p.genesisCreateCommand(),
		p.genesisCheckCommand(),
		p.genesisHashCommand(),
	)
}

func (p *program) genesisCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create --name NAME MEMBER-FILE...",
		Short: "Combine member files, balances and issuers into genesis.json",
		Long: `Members are listed by name, so everyone who combines the same files, in any
order, gets the same hash.`,
		Example: "  tagma genesis create --name clearing --fund balances.csv --issuer bank.key members/*.json",
		Args:    arguments(1, chain.MaxMembers),
	}
	name := cmd.Flags().String("name", "", "the network's `name`")
	out := cmd.Flags().StringP("out", "o", home.GenesisFile, "the `file` to write")
	from := cmd.Flags().String("state-from", "", "start from the state in this stopped node's home `folder`, to succeed its chain")
	opening := newOpeningFlags(cmd)
	requireFlags(cmd, "name")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		genesis := founding.New(*name, p.app)
		genesis.Consensus = opening.engine()
		for _, path := range paths {
			member, err := founding.ReadMember(path)
			if err != nil {
				return err
			}
			genesis.Members = append(genesis.Members, *member)
		}
		slices.SortFunc(genesis.Members, func(a, b chain.Founder) int { return strings.Compare(a.Name, b.Name) })
		if err := opening.fill(&genesis.Application); err != nil {
			return err
		}
		if *from != "" {
			if err := p.inheritState(cmd, genesis, *from); err != nil {
				return err
			}
		}
		if err := founding.Check(genesis, p.app); err != nil {
			return err
		}
		if err := founding.Write(*out, genesis); err != nil {
			return err
		}
		defer note(cmd, "Wrote %s. Every member copies it into its home, and compares the hash with the others.", *out)
		return p.printGenesis(cmd, genesis)
	}
	return cmd
}

func (p *program) genesisCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check FILE",
		Short:   "Check a genesis file, and show what it holds",
		Example: "  tagma genesis check genesis.json --member north/member.json",
		Args:    arguments(1, 1),
	}
	memberPath := cmd.Flags().String("member", "", "fail unless genesis has the member of this `file`, unchanged")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		genesis, err := p.checkedGenesis(args[0])
		if err != nil {
			return err
		}
		if *memberPath != "" {
			member, err := founding.ReadMember(*memberPath)
			if err != nil {
				return err
			}
			if !slices.Contains(genesis.Charter().Members, member.Member) {
				return fmt.Errorf("%s has no member with the name, keys and power in %s", args[0], *memberPath)
			}
		}
		return p.printGenesis(cmd, genesis)
	}
	return cmd
}

func (p *program) genesisHashCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "hash FILE",
		Short:   "Print the hash that members compare",
		Example: "  tagma genesis hash genesis.json",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			genesis, err := founding.ReadGenesis(args[0])
			if err != nil {
				return err
			}
			hash := genesis.Hash()
			return p.print(cmd, hash, func(w io.Writer) { row(w, hash) })
		},
	}
}

func (p *program) checkedGenesis(path string) (*chain.Genesis, error) {
	genesis, err := founding.ReadGenesis(path)
	if err != nil {
		return nil, err
	}
	if err := founding.Check(genesis, p.app); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return genesis, nil
}

func (p *program) printGenesis(cmd *cobra.Command, genesis *chain.Genesis) error {
	opening := &genesis.Application
	summary := struct {
		Hash        crypto.Hash     `json:"genesisHash"`
		Name        string          `json:"name"`
		Consensus   chain.Engine    `json:"consensus"`
		Application string          `json:"application"`
		Accounts    int             `json:"accounts"`
		Supply      chain.Amount    `json:"supply"`
		Issuers     []chain.Address `json:"issuers"`
		Tolerates   int             `json:"tolerates"`
		Members     []chain.Founder `json:"members"`
	}{
		genesis.Hash(), genesis.Name, genesis.Consensus, opening.Name, len(opening.Balances), 0,
		append([]chain.Address{}, opening.Issuers...), genesis.Charter().Tolerance(), genesis.Members,
	}
	for _, balance := range opening.Balances {
		summary.Supply += balance.Amount
	}
	return p.print(cmd, summary, func(w io.Writer) {
		row(w, "hash", summary.Hash)
		row(w, "name", summary.Name)
		row(w, "consensus", summary.Consensus)
		row(w, "tolerates", fmt.Sprintf("%d faulty validators", summary.Tolerates))
		row(w, "application", summary.Application)
		row(w, "balances", fmt.Sprintf("%d, adding up to %d", summary.Accounts, summary.Supply))
		if len(opening.State) > 0 {
			row(w, "exported state", fmt.Sprintf("%d entries", len(opening.State)))
		}
		for _, issuer := range opening.Issuers {
			row(w, "issuer", issuer)
		}
		for _, m := range genesis.Members {
			row(w, "member", m.Name, fmt.Sprint("power ", m.Power), endpoint.Peer{Key: m.NodeKey, Addresses: m.Addresses})
		}
	})
}
