// Package compose_test builds the Dockerfile on bases of its own, and runs the image.
package compose_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/e2e/lab"
	"github.com/tagma-ledger/tagma/internal/procnet"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/node/testnet"
)

func TestTheImageAndItsComposeNetwork(t *testing.T) {
	work := t.TempDir() // first, so that it goes after the containers that write to it
	l := lab.New(t)
	image, dir := l.Name+"-tagma", filepath.Join(work, l.Name)
	env := append(os.Environ(), "BUILDER="+builderBase(t, l), "RUNTIME="+runtimeBase(l), "IMAGE="+image, "DIR="+dir, "VERSION=v1.2.3", "DOCKER_BUILDKIT=0")
	if _, err := exec.LookPath("docker-compose"); err == nil {
		env = append(env, "COMPOSE=docker-compose")
	}
	shell := func(t *testing.T, script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir, cmd.Env = work, env
		return lab.Run(t, cmd)
	}
	// Nothing leaves the network, and unlike an internal one it can publish ports.
	require.NoError(t, os.Mkdir(dir, 0o755))
	labels, err := json.Marshal(l.Labels())
	require.NoError(t, err)
	override := fmt.Sprintf("services: {}\nnetworks:\n  default:\n    labels: %s\n    driver_opts: {com.docker.network.bridge.enable_ip_masquerade: 'false'}\n", labels)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "docker-compose.override.yml"), []byte(override), 0o644))

	port, err := procnet.FreePorts(40)
	require.NoError(t, err)
	up := filepath.Join(l.Checkout, "scripts", "compose")
	shell(t, up+" --validators 4 --base-port "+strconv.Itoa(port))
	containers := func(filters ...string) []string {
		return strings.Fields(l.Docker(append([]string{"ps", "-q", "--filter", "label=com.docker.compose.project=" + l.Name}, filters...)...))
	}
	payThrough := func(t *testing.T, node int) *client.Receipt {
		c, err := client.New("http://"+procnet.Loopback(port+10*node+1), client.Options{})
		require.NoError(t, err)
		defer c.Close()
		key, err := keyfile.LoadKey(testnet.Layout(dir).AccountKey(node%testnet.FundedAccounts), keyfile.Account, nil)
		require.NoError(t, err)
		payload, err := accounts.Encode(accounts.Transfer(key.Public(), 5, nil))
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), lab.Patience)
		defer cancel()
		receipt, err := client.NewSender(c, key).Send(ctx, payload)
		require.NoError(t, err)
		require.Equal(t, client.Committed, receipt.Status)
		return receipt
	}

	t.Run("the image is small and knows its version", func(t *testing.T) {
		size, err := strconv.Atoi(l.Docker("inspect", "-f", "{{.Size}}", image))
		require.NoError(t, err)
		t.Logf("the image has %d MB", size/1e6)
		require.Less(t, size, 80_000_000)
		require.Equal(t, "65532:65532", l.Docker("inspect", "-f", "{{.Config.User}}", image))
		require.Contains(t, l.Docker("run", "--rm", "--network", "none", image, "version"), "v1.2.3")
	})
	t.Run("four validators commit, healthy and not as root", func(t *testing.T) {
		payThrough(t, 0)
		require.Len(t, containers(), 4)
		lab.Await(t, func() error {
			if healthy := containers("--filter", "health=healthy"); len(healthy) != 4 {
				return fmt.Errorf("%d are healthy", len(healthy))
			}
			return nil
		})
		require.NotRegexp(t, "^(0|root|:|$)", l.Docker("inspect", "-f", "{{.Config.User}}", containers()[0]))
	})
	t.Run("three go on, and the script brings the fourth back", func(t *testing.T) {
		before := containers()
		l.Docker("kill", containers("--filter", "label=com.docker.compose.service=node0")[0])
		payThrough(t, 1)
		shell(t, up)
		require.ElementsMatch(t, before, containers())
	})
	t.Run("the ledger outlives its containers", func(t *testing.T) {
		height := payThrough(t, 2).Height
		l.Docker(append([]string{"rm", "-f"}, containers()...)...)
		shell(t, up)
		require.Greater(t, payThrough(t, 2).Height, height)
	})
	t.Run("Compose 2 starts it too", func(t *testing.T) {
		if _, err := lab.Try(exec.Command("docker", "compose", "version")); err != nil {
			t.Skip("docker has no compose plugin here")
		}
		shell(t, "cd "+dir+" && docker compose down")
		require.Empty(t, containers())
		shell(t, "COMPOSE='docker compose' "+up)
		payThrough(t, 3)
	})
	t.Run("the manual's single node runs on a volume", func(t *testing.T) {
		volume, node := l.Name+"-home", l.Name+"-node"
		l.Docker("volume", "create", "--label", l.Labels()[0], "--label", l.Labels()[1], volume)
		shell(t, strings.NewReplacer("tagma-home", volume, "tagma-node", node, " tagma ", " "+image+" ", "-p 7100:7100", "--network none",
			"docker run --rm", "docker run --rm --network none").Replace(l.Example("containers.md", "One node")))
		l.Docker("exec", node, "tagma", "health", "--ready", "--wait", "4m")

		// The same home, in a container where no node runs.
		_, err := lab.Try(exec.Command("docker", "run", "--rm", "--network", "none", "-v", volume+":/var/lib/tagma", image, "health"))
		require.ErrorContains(t, err, "connection refused")
	})
}
