package deploy

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/node/founding"
	"github.com/tagma-ledger/tagma/node/home"
)

// file is one file of a bundle.
type file struct {
	name string
	mode int64
	data []byte
}

// bundle is what a host gets in one step.
type bundle []file

func (b bundle) writeTar(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, f := range b {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.data))}); err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	return archive.Close()
}

// send gives b to a verb of host.sh.
func (n *node) send(ctx context.Context, verb string, b bundle) error {
	r, w := io.Pipe()
	var writer sync.WaitGroup
	writer.Go(func() { _ = w.CloseWithError(b.writeTar(w)) })
	defer writer.Wait()
	defer r.Close()
	return n.link.run(ctx, r, nil, verb, n.identity)
}

// marker is the file that says that a node's keys have never voted.
func (n *Network) marker(node *node) string {
	return filepath.Join(n.Layout.Home(node.index), home.DataFolder, home.FirstStart)
}

func (n *Network) neverStarted(node *node) bool {
	_, err := os.Stat(n.marker(node))
	return err == nil
}

// homeOf is what never changes in a node's home: its own keys and nobody else's. Only
// a node that has never started gets a data folder. Any other finds no vote record
// on a new host, and so rejoins before it votes.
func (n *Network) homeOf(node *node) (bundle, error) {
	b := bundle{{"node", 0o600, []byte(node.identity + "\n")}}
	for _, name := range []string{home.NodeKeyFile, home.BLSKeyFile, home.MemberFile} {
		data, err := os.ReadFile(filepath.Join(n.Layout.Home(node.index), name))
		if err != nil {
			return nil, err
		}
		b = append(b, file{name, 0o600, data})
	}
	if n.neverStarted(node) {
		b = append(b, file{home.DataFolder + "/" + home.FirstStart, 0o600, nil})
	}
	return b, nil
}

// release is what an upgrade replaces.
type release struct {
	files  bundle
	digest string
}

// releases has one for each node, around the program in the file binary.
func (n *Network) releases(binary string) ([]release, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	// Addresses are no part of the genesis hash, so they can follow the hosts.
	genesis := *n.genesis
	genesis.Members = slices.Clone(genesis.Members)
	for i := range genesis.Members {
		genesis.Members[i].Addresses = nil
		if n.record.Seeds == 0 || i < n.record.Seeds {
			genesis.Members[i].Addresses = n.record.Addresses[i : i+1]
		}
	}
	genesisText, err := founding.Encode(&genesis)
	if err != nil {
		return nil, err
	}
	programSum, genesisSum := crypto.Sum(program), crypto.Sum(genesisText)
	releases := make([]release, len(n.nodes))
	for i := range releases {
		config, err := os.ReadFile(filepath.Join(n.Layout.Home(i), home.ConfigFile))
		if err != nil {
			return nil, err
		}
		sum := sha256.Sum256(bytes.Join([][]byte{programSum[:], genesisSum[:], config}, nil))
		digest := hex.EncodeToString(sum[:])
		releases[i] = release{digest: digest, files: bundle{
			{"tagma", 0o700, program}, {home.GenesisFile, 0o600, genesisText}, {home.ConfigFile, 0o600, config}, {"digest", 0o600, []byte(digest)},
		}}
	}
	return releases, nil
}
