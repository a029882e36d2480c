package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/tagma-ledger/tagma/node/deploy"
	"github.com/tagma-ledger/tagma/node/home"
	"github.com/tagma-ledger/tagma/node/testnet"
)

func (p *program) testnetComposeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compose --dir DIR",
		Short: "Write the homes of a test network, and a Compose file that runs them",
		Long: `Writes what testnet init does, and DIR/docker-compose.yml. The nodes' RPC is
published on loopback, at the ports that testnet init would use.`,
		Example: "  tagma testnet compose --dir net --validators 7 && (cd net && docker compose up -d)",
		Args:    arguments(0, 0),
	}
	dir := cmd.Flags().String("dir", "", "the `folder` to write into")
	image := cmd.Flags().String("image", "tagma", "the `image` that the Dockerfile built")
	read := p.testnetFlags(cmd)
	requireFlags(cmd, "dir")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := read()
		if err != nil {
			return err
		}
		network, urls, err := deploy.Compose(*dir, *image, options)
		if err != nil {
			return err
		}
		summary := summarise(testnet.Layout(*dir), network.Genesis, urls)
		return p.print(cmd, summary, summary.write)
	}
	return cmd
}

func (p *program) healthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Ask the node of a home for /healthz, and fail unless it is healthy",
		Long: `For a container's health check, or a script. It finds the node from the home's
configuration, with the same flags and variables as run.`,
		Example: "  tagma health --home net/node0 --ready --wait 1m",
		Args:    arguments(0, 0),
	}
	dir, overrides := homeFlag(cmd), settingFlags(cmd)
	ready := cmd.Flags().Bool("ready", false, "ask for /readyz, which also needs the node to be caught up and to hear a quorum")
	wait := cmd.Flags().Duration("wait", 0, "how long to keep asking")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := home.LoadConfig(*dir, overrides()...)
		if err != nil {
			return err
		}
		scheme, path := "http://", "/healthz"
		if config.RPC.TLSCert != "" {
			scheme = "https://"
		}
		if *ready {
			path = "/readyz"
		}
		for deadline := time.Now().Add(*wait); ; time.Sleep(200 * time.Millisecond) {
			answer, err := askHealth(cmd.Context(), scheme+config.RPC.Listen.Local().String()+path)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(answer)
				return err
			}
			if time.Now().After(deadline) || cmd.Context().Err() != nil {
				return err
			}
		}
	}
	return cmd
}

func askHealth(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// The certificate names the node as others see it, not this machine's own
	// address, and the request holds no secret.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", url, response.Status, answer)
	}
	return answer, err
}
