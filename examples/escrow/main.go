// Command escrow is a ledger on which a buyer locks a payment until the buyer, the
// seller or an arbiter settles it. It has every command that tagma has.
package main

import "github.com/tagma-ledger/tagma/cli"

func main() { cli.Main(Escrow{}) }
