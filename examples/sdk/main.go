// Command sdk pays an invoice and files a record of it in one transaction, through
// a node that it does not trust.
//
//	go run ./examples/sdk URL GENESIS_FILE KEY_FILE RECIPIENT
//
// The transaction expects that there is no such record yet, so a second run pays nothing.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto/keyfile"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 4 {
		return errors.New("usage: sdk URL GENESIS_FILE KEY_FILE RECIPIENT")
	}
	c, err := connect(args[0], args[1])
	if err != nil {
		return err
	}
	defer c.Close()
	key, err := keyfile.LoadKey(args[2], keyfile.Account, nil)
	if err != nil {
		return err
	}
	var recipient chain.Address
	if err := recipient.UnmarshalText([]byte(args[3])); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return pay(ctx, c, client.NewSender(c, key), recipient)
}

// connect makes a client that proves each answer from the genesis file.
func connect(url, genesisFile string) (*client.Client, error) {
	text, err := os.ReadFile(genesisFile)
	if err != nil {
		return nil, err
	}
	var genesis chain.Genesis
	if err := json.Unmarshal(text, &genesis); err != nil {
		return nil, fmt.Errorf("reading %s: %w", genesisFile, err)
	}
	verifier, err := client.NewVerifier(&genesis, client.VerifierOptions{})
	if err != nil {
		return nil, err
	}
	return client.New(url, client.Options{Verifier: verifier})
}

func pay(ctx context.Context, c *client.Client, sender *client.Sender, recipient chain.Address) error {
	invoice := []byte("invoice/17")
	payload, err := accounts.Encode(
		accounts.Expect(invoice, 0),
		accounts.Transfer(recipient, 250, invoice),
		accounts.Put(invoice, []byte("paid")),
	)
	if err != nil {
		return err
	}
	receipt, err := sender.Send(ctx, payload)
	if err != nil {
		return err
	}
	if receipt.Status == client.Failed {
		return fmt.Errorf("nothing was paid: %s", receipt.Reason)
	}
	fmt.Printf("committed at height %d\n", receipt.Height)

	// The client sees its own writes, on whichever node.
	record, err := c.Record(ctx, sender.Address(), invoice, true)
	if err != nil {
		return err
	}
	if record.Value != nil {
		fmt.Printf("%s is %q, with a proof of %d bytes\n", invoice, []byte(*record.Value), len(record.Proof))
	}

	// The recipient would follow its address from the last position that it handled.
	for event, err := range c.FollowTransactions(ctx, &recipient, receipt.Position()) {
		if err != nil {
			return err
		}
		fmt.Printf("the recipient sees %s\n", event.Hash)
		break
	}
	return nil
}
