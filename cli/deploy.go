package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tagma-ledger/tagma/node/deploy"
	"github.com/tagma-ledger/tagma/node/testnet"
)

// deployed is the network on other hosts that a command is about.
type deployed struct{ deploy.Options }

// deployedFlags gives cmd the flag --dir.
func deployedFlags(cmd *cobra.Command) *deployed {
	d := &deployed{deploy.Options{Progress: func(format string, args ...any) { note(cmd, format, args...) }}}
	cmd.Flags().StringVar(&d.Dir, "dir", "tagma-testnet", "the network's `folder` on this machine")
	return d
}

// releaseFlags gives cmd the flags --wait and --binary, and returns the latter.
func (d *deployed) releaseFlags(cmd *cobra.Command) func() (string, error) {
	cmd.Flags().DurationVar(&d.Patience, "wait", 2*time.Minute, "how long to wait for a node to work, or for a block")
	binary := cmd.Flags().String("binary", "", "the program `file` for the hosts (default this program)")
	return func() (string, error) {
		if *binary != "" {
			return *binary, nil
		}
		return os.Executable()
	}
}

// run makes use the work of a command.
func (d *deployed) run(use func(network *deploy.Network, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		network, err := deploy.Open(d.Options)
		if err != nil {
			return err
		}
		defer network.Close()
		return use(network, args)
	}
}

func (p *program) testnetDeployCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deploy [--hosts FILE]",
		Short: "Put a test network on SSH hosts, and wait until it commits",
		Long: `FILE has one host a line: [user@]host[:port], and then peer=host[:port] if the
nodes reach it at another address than ssh does. The first run writes the
network's keys into --dir, and gives each host only its own.

Later runs need no flags. They start the nodes that do not run and leave the rest
alone. To replace a host, change its line: its node catches up and rejoins.`,
		Example: "  tagma testnet deploy --hosts hosts.txt",
		Args:    arguments(0, 0),
	}
	var plan deploy.Plan
	network, read, flags := deployedFlags(cmd), p.testnetFlags(cmd), cmd.Flags()
	binary, hosts := network.releaseFlags(cmd), flags.String("hosts", "", "the `file` of hosts")
	flags.StringVar(&plan.SSHConfig, "ssh-config", "", "a configuration `file` for ssh, in place of ~/.ssh/config")
	flags.IntVar(&plan.Seeds, "seeds", 0, "tell the nodes only the first `n` addresses, through which they find the rest (default all)")
	flags.Lookup("base-port").Usage = "the `port` for peers on every host; RPC is on the next, on loopback"
	cobra.CheckErr(flags.MarkHidden("validators"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if flags.Changed("validators") {
			return errors.New("--validators does not apply: each host runs one")
		}
		for _, name := range []string{"base-port", "consensus", "fund", "issuer", "setting"} {
			if flags.Changed(name) && testnet.Layout(network.Dir).Nodes() > 0 {
				note(cmd, "%s has its network already, so --%s has no effect", network.Dir, name)
			}
		}
		if plan.Testnet, err = read(); err != nil {
			return err
		}
		if plan.Binary, err = binary(); err != nil {
			return err
		}
		if *hosts != "" {
			if plan.Hosts, err = deploy.ReadHosts(*hosts); err != nil {
				return err
			}
		}
		running, err := deploy.Deploy(cmd.Context(), network.Options, plan)
		if err != nil {
			return err
		}
		defer running.Close()
		nodes, _ := running.Status(cmd.Context()) // all have just committed, and the table shows what has changed since
		return p.printDeployed(cmd, nodes)
	}
	return cmd
}

// printDeployed shows every node.
func (p *program) printDeployed(cmd *cobra.Command, nodes []deploy.NodeStatus) error {
	return p.print(cmd, nodes, func(w io.Writer) {
		row(w, "NODE", "HOST", "SUPERVISOR", "HEIGHT", "EPOCH", "VIEW", "PEERS", "STATE")
		for _, node := range nodes {
			if s := node.Status; s != nil {
				row(w, node.Name, node.Host, node.Supervisor, s.Height, s.Epoch, s.View, s.Peers, cmp.Or(node.Problem, "ok"))
			} else {
				row(w, node.Name, node.Host, cmp.Or(node.Supervisor, "-"), "-", "-", "-", "-", node.Problem)
			}
		}
	})
}

func (p *program) testnetStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show each deployed node, and fail if one has a problem",
		Example: "  tagma testnet status --json",
		Args:    arguments(0, 0),
	}
	cmd.RunE = deployedFlags(cmd).run(func(network *deploy.Network, _ []string) error {
		nodes, problems := network.Status(cmd.Context())
		return cmp.Or(p.printDeployed(cmd, nodes), problems)
	})
	return cmd
}

func (p *program) testnetLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs [NODE...]",
		Short:   "Print the logs of deployed nodes",
		Example: "  tagma testnet logs node2 --follow",
		Args:    arguments(0, math.MaxInt),
	}
	lines := cmd.Flags().UintP("lines", "n", 20, "how many of each node's last lines")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing until interrupted")
	cmd.RunE = deployedFlags(cmd).run(func(network *deploy.Network, names []string) error {
		return network.Logs(cmd.Context(), names, *lines, *follow, func(node, line string) {
			fmt.Fprintln(cmd.OutOrStdout(), node, plain(line))
		})
	})
	return cmd
}

func (p *program) testnetTunnelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tunnel",
		Short:   "Bring each deployed node's RPC and explorer to a local URL, until interrupted",
		Example: "  tagma testnet tunnel",
		Args:    arguments(0, 0),
	}
	cmd.RunE = deployedFlags(cmd).run(func(network *deploy.Network, _ []string) error {
		endpoints := network.Endpoints()
		err := p.print(cmd, endpoints, func(w io.Writer) {
			for _, endpoint := range endpoints {
				row(w, endpoint.Name, endpoint.Host, endpoint.RPC)
			}
		})
		if err == nil {
			<-cmd.Context().Done()
		}
		return err
	})
	return cmd
}

// testnetLoadCommand is load, aimed at the deployed nodes.
func (p *program) testnetLoadCommand() *cobra.Command {
	cmd := p.loadCommand()
	cmd.Short, cmd.Example = "Send transfers to the deployed nodes, and show the rate and latency", "  tagma testnet load --rate 500 --duration 1m"
	cmd.Long = "Runs `tagma load` here, against every node through SSH. Without --key it uses the\nnetwork's issuer."
	load, flags := cmd.RunE, cmd.Flags()
	for _, name := range []string{"rpc", "ca"} {
		cobra.CheckErr(flags.MarkHidden(name))
	}
	cmd.RunE = deployedFlags(cmd).run(func(network *deploy.Network, _ []string) error {
		var urls []string
		for _, endpoint := range network.Endpoints() {
			urls = append(urls, endpoint.RPC)
		}
		err := flags.Lookup("rpc").Value.(pflag.SliceValue).Replace(urls)
		if !flags.Changed("key") {
			err = errors.Join(err, flags.Set("key", network.Layout.AccountKey(0)))
		}
		if err != nil {
			return err
		}
		return load(cmd, nil)
	})
	return cmd
}

func (p *program) testnetStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stop [NODE...]",
		Short:   "Stop deployed nodes and keep their data; deploy starts them again",
		Example: "  tagma testnet stop node3",
		Args:    arguments(0, math.MaxInt),
	}
	cmd.RunE = deployedFlags(cmd).run(func(network *deploy.Network, names []string) error { return network.Stop(cmd.Context(), names) })
	return cmd
}

func (p *program) testnetUpgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Replace the deployed program and configuration, one node at a time",
		Long: `Each node gets the program, and its config.toml from --dir. The next node restarts
only when all have committed a new block. A node that does not come back gets its
last program and configuration again, and the upgrade ends there.`,
		Example: "  tagma testnet upgrade\n  tagma testnet upgrade --restart   # a rolling restart",
		Args:    arguments(0, 0),
	}
	d := deployedFlags(cmd)
	binary, all := d.releaseFlags(cmd), cmd.Flags().Bool("restart", false, "restart the nodes that are up to date too")
	cmd.RunE = d.run(func(network *deploy.Network, _ []string) error {
		path, err := binary()
		if err != nil {
			return err
		}
		if err := network.Upgrade(cmd.Context(), path, *all); err != nil {
			return err
		}
		nodes, _ := network.Status(cmd.Context()) // as after deploy
		return p.printDeployed(cmd, nodes)
	})
	return cmd
}

func (p *program) testnetRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove",
		Short:   "Delete a deployed network: the nodes, their data, and the keys here",
		Example: "  tagma testnet remove",
		Args:    arguments(0, 0),
	}
	d, yes := deployedFlags(cmd), cmd.Flags().BoolP("yes", "y", false, "do not ask")
	remove := d.run(func(network *deploy.Network, _ []string) error {
		var hosts []string
		for _, endpoint := range network.Endpoints() {
			hosts = append(hosts, endpoint.Host)
		}
		if !*yes {
			note(cmd, "This deletes the ledger on %s, and the keys in %s. Type yes to go on.", strings.Join(hosts, ", "), d.Dir)
			// Nothing is under way, so an interrupt may end the wait for an answer at once.
			signal.Reset(os.Interrupt, syscall.SIGTERM)
			if answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n'); !strings.EqualFold(strings.TrimSpace(answer), "yes") {
				return errors.New("nothing was deleted: answer yes, or give --yes")
			}
		}
		return network.Remove(cmd.Context())
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := remove(cmd, args)
		if errors.Is(err, deploy.ErrNotDeployed) {
			note(cmd, "%v", err)
			return nil
		}
		return err
	}
	return cmd
}
