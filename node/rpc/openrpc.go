package rpc

import (
	stdjson "encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// The parts of an OpenRPC document.
type (
	document struct {
		OpenRPC string            `json:"openrpc"`
		Info    map[string]string `json:"info"`
		Methods []methodObject    `json:"methods"`
	}
	methodObject struct {
		Name    string       `json:"name"`
		Summary string       `json:"summary"`
		Params  []descriptor `json:"params"`
		Result  descriptor   `json:"result"`
	}
	descriptor struct {
		Name        string             `json:"name"`
		Description string             `json:"description,omitempty"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
)

func (s *Server) discover(call, *noParams) (jsontext.Value, error) { return s.document() }

// newDocument returns a function that describes list when it is first asked to.
func newDocument(list []*method) func() (jsontext.Value, error) {
	return sync.OnceValues(func() (jsontext.Value, error) {
		input, output := newSchemas(`(0[xX])?`, `[0-9a-fA-F]`), newSchemas("", `[0-9a-f]`)
		doc := document{OpenRPC: "1.3.2", Info: map[string]string{"title": "Tagma", "version": fmt.Sprint(chain.ProtocolVersion)}}
		for _, m := range list {
			object := methodObject{m.name, m.summary, []descriptor{}, descriptor{Name: "result", Schema: output.of(m.result)}}
			for _, p := range m.params {
				object.Params = append(object.Params, descriptor{p.name, p.Tag.Get("doc"), p.required, input.of(p.Type)})
			}
			doc.Methods = append(doc.Methods, object)
		}
		return stdjson.Marshal(doc)
	})
}

// schemas describe the types that do not encode as their Go definition says.
type schemas map[reflect.Type]*jsonschema.Schema

func (s schemas) of(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: s})
	if err != nil {
		panic(err) // only a type that has no JSON form fails, and the tests describe every method
	}
	return schema
}

func newSchemas(hexPrefix, hexDigit string) schemas {
	text := func(pattern string) *jsonschema.Schema {
		return &jsonschema.Schema{Type: "string", Pattern: "^" + pattern + "$"}
	}
	fixed := func(bytes int) *jsonschema.Schema { return text(fmt.Sprintf("%s%s{%d}", hexPrefix, hexDigit, 2*bytes)) }
	oneOf := func(words ...any) *jsonschema.Schema { return &jsonschema.Schema{Type: "string", Enum: words} }
	hex, word := text(fmt.Sprintf("%s(%s{2})*", hexPrefix, hexDigit)), text("[A-Za-z-]+")
	s := schemas{
		reflect.TypeFor[crypto.Hex]():          hex,
		reflect.TypeFor[crypto.Hash]():         fixed(crypto.HashSize),
		reflect.TypeFor[crypto.PublicKey]():    fixed(crypto.PublicKeySize),
		reflect.TypeFor[crypto.BLSPublicKey](): fixed(crypto.BLSPublicKeySize),
		reflect.TypeFor[crypto.BLSSignature](): fixed(crypto.BLSSignatureSize),
		reflect.TypeFor[chain.Amount]():        text("[0-9]+"),
		reflect.TypeFor[chain.Engine]():        oneOf(chain.PBFT, chain.OM),
		reflect.TypeFor[endpoint.Address]():    text(".+:[0-9]+"),
		reflect.TypeFor[gov.ActionKind]():      word,
		reflect.TypeFor[gov.ChangeKind]():      word,
		reflect.TypeFor[gov.Status]():          word,
		reflect.TypeFor[client.TxStatus]():     oneOf(client.Pending, client.Committed, client.Failed, client.Unknown),
		reflect.TypeFor[client.Stream]():       oneOf(client.Blocks, client.Transactions),
		reflect.TypeFor[stdjson.RawMessage]():  {},
		reflect.TypeFor[jsontext.Value]():      {Type: "object"},
		reflect.TypeFor[rawTxs]():              {Type: "array", Items: hex, MaxItems: new(client.MaxBatch)},
		reflect.TypeFor[heightOrLatest]():      {AnyOf: []*jsonschema.Schema{{Type: "integer", Minimum: new(0.0)}, oneOf("latest")}},
	}
	s[reflect.TypeFor[accounts.Op]()] = s.of(reflect.TypeOf(accounts.OpFields{}))

	shown := s.of(reflect.TypeFor[client.Receipt]())
	shown.Required = []string{"hash", "status"}
	s[reflect.TypeFor[client.Receipt]()], s[reflect.TypeFor[receipt]()] = shown, shown
	refused := s.of(reflect.TypeFor[struct {
		Error client.Error `json:"error"`
	}]())
	s[reflect.TypeFor[outcomes]()] = &jsonschema.Schema{Type: "array", Items: &jsonschema.Schema{OneOf: []*jsonschema.Schema{shown, refused}}}
	return s
}
