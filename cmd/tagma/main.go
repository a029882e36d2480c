// Command tagma runs and uses a Tagma ledger with the built-in application.
package main

import (
	"github.com/tagma-ledger/tagma/cli"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
)

func main() { cli.Main(accounts.New()) }
