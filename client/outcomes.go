package client

import (
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tagma-ledger/tagma/ledger/chain"
)

// outcomes is the answer to tagma_sendTransactions. It is decoded token by token,
// since reflection would cost more than all the rest of the call.
type outcomes []Outcome

var errNotOutcomes = errors.New("the result is not an array of receipts, one for each transaction")

// UnmarshalJSONFrom fills the list, whose length is that of the batch.
func (list *outcomes) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if err := expect(dec, '['); err != nil {
		return err
	}
	for i := range *list {
		if err := expect(dec, '{'); err != nil {
			return err
		}
		o := &(*list)[i]
		for *o = (Outcome{}); dec.PeekKind() == '"'; {
			if err := o.readMember(dec); err != nil {
				return err
			}
		}
		if err := expect(dec, '}'); err != nil {
			return err
		}
	}
	return expect(dec, ']')
}

func expect(dec *jsontext.Decoder, kind jsontext.Kind) error {
	token, err := dec.ReadToken()
	if err == nil && token.Kind() != kind {
		return errNotOutcomes
	}
	return err
}

func (o *Outcome) readMember(dec *jsontext.Decoder) error {
	name, err := dec.ReadValue()
	if err != nil {
		return err
	}
	var n uint64
	switch string(name) {
	case `"hash"`:
		text, err := dec.ReadValue()
		if err != nil || text.Kind() != '"' {
			return errors.Join(errNotOutcomes, err)
		}
		return o.Hash.UnmarshalText(text[1 : len(text)-1])
	case `"status"`:
		text, err := dec.ReadValue()
		if err != nil || string(text) == `"committed"` {
			o.Status = Committed
			return err
		}
		return json.Unmarshal(text, &o.Status)
	case `"height"`:
		n, err = readUint(dec, 64)
		o.Height = chain.Height(n)
	case `"index"`:
		n, err = readUint(dec, 32)
		o.Index = uint32(n)
	case `"code"`:
		n, err = readUint(dec, 32)
		o.Code = chain.Code(n)
	case `"reason"`:
		return json.UnmarshalDecode(dec, &o.Reason)
	case `"data"`:
		return json.UnmarshalDecode(dec, &o.Data)
	case `"events"`:
		return json.UnmarshalDecode(dec, &o.Events)
	case `"error"`:
		return json.UnmarshalDecode(dec, &o.Refusal)
	default:
		return dec.SkipValue()
	}
	return err
}

func readUint(dec *jsontext.Decoder, bits int) (uint64, error) {
	digits, err := dec.ReadValue()
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(string(digits), 10, bits)
}
