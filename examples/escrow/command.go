package main

import (
	"errors"
	"regexp"
	"strconv"

	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// command is a payload of this application, which is a line of text.
type command struct {
	verb, name string
	// The rest belongs to lock.
	amount          chain.Amount
	seller, arbiter chain.Address
	seconds         uint64
}

var (
	lockForm   = regexp.MustCompile(`^(lock) ([\w.-]{1,64}) (\S+) (\S+) (\S+) (\S+)\n?$`)
	settleForm = regexp.MustCompile(`^(release|refund) ([\w.-]{1,64})\n?$`)
)

// builtIn reports whether payload starts like the operations of package accounts.
func builtIn(payload []byte) bool {
	return len(payload) > 0 && accounts.Kind(payload[0]) <= accounts.KindBurn
}

func parse(payload []byte) (c command, err error) {
	if words := settleForm.FindSubmatch(payload); words != nil {
		return command{verb: string(words[1]), name: string(words[2])}, nil
	}
	words := lockForm.FindSubmatch(payload)
	if words == nil {
		return c, errors.New(`want "lock NAME AMOUNT SELLER ARBITER SECONDS", "release NAME" or "refund NAME"`)
	}
	c.verb, c.name = string(words[1]), string(words[2])
	c.seconds, err = strconv.ParseUint(string(words[6]), 10, 32)
	return c, errors.Join(c.amount.UnmarshalText(words[3]), c.seller.UnmarshalText(words[4]), c.arbiter.UnmarshalText(words[5]), err)
}
