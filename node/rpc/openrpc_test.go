package rpc_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/tagma-ledger/tagma/ledger/app/accounts"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/gov"
	"github.com/tagma-ledger/tagma/node/rpc/rpctest"
	"github.com/tagma-ledger/tagma/p2p/endpoint"
)

// examples gives the chain something of everything, and returns calls by name that show it.
func examples(f *fixture) (calls [][2]string) {
	key, owner := []byte("k"), f.Address(0)
	every := f.Tx(f.Accounts[0], 0, accounts.Transfer(f.Address(1), 1, key), accounts.Delete(key), accounts.Expect(key, 0),
		accounts.Put(key, key), accounts.Open(chain.Address{1}), accounts.Mint(2), accounts.Burn(1))
	f.Commit(every)
	f.Govern(1, gov.AddMember(f.Recruit().Member, endpoint.Address{Host: "::1", Port: 1}), gov.SetLimits(chain.Limits{Window: 2}))
	f.Accuse(1)
	add := func(method, params string, args ...any) {
		calls = append(calls, [2]string{method, fmt.Sprintf(params, args...)})
	}
	for _, method := range []string{"tagma_status", "tagma_getBlock", "tagma_listBlocks", "tagma_getMembers", "tagma_listProposals",
		"tagma_listEvidence", "tagma_getDiagnostics", "tagma_getGenesis", "tagma_getHandovers", "rpc.discover"} {
		add(method, `{}`)
	}
	early := f.Transfer(0, 1, 9, 1)
	add("tagma_sendTransaction", `{"tx":"0x%X","wait":false}`, early.Bytes())
	add("tagma_sendTransactions", `{"txs":["%x","%x","%x","00"],"minHeight":1}`, every.Bytes(), f.Transfer(1, 0, 0, 1<<60).Bytes(), f.Transfer(0, 1, 0, 1).Bytes())
	add("tagma_getTransaction", `{"hash":%q,"prove":true}`, every.Hash())
	add("tagma_getTransaction", `{"hash":%q}`, early.Hash())
	add("tagma_listTransactions", `{"address":%q,"limit":1,"newestFirst":true}`, owner)
	add("tagma_listTransactions", `{"address":%q}`, f.Members[0].AdminKey)
	add("tagma_getAccount", `{"address":%q}`, owner)
	add("tagma_getRecord", `{"owner":%q,"key":"6b","prove":true}`, owner)
	add("tagma_getRecord", `{"owner":%q,"key":""}`, owner)
	add("tagma_listRecords", `{"owner":%q,"prefix":"6b","cursor":"k"}`, owner)
	add("tagma_query", `{"path":"supply"}`)
	add("tagma_getBlock", `{"height":0}`)
	add("tagma_getMembers", `{"height":"latest"}`)
	add("tagma_getProposal", `{"id":1}`)
	add("tagma_getRawBlocks", `{"from":0,"bodies":true}`)
	add("tagma_subscribe", `{"stream":"transactions","address":%q,"from":{"height":99,"index":2}}`, owner)
	add("tagma_unsubscribe", `{"subscription":"1"}`)
	return calls
}

func parse(t *testing.T, text string) any {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	require.NoError(t, err)
	return value
}

func validate(t *testing.T, schema, value json.RawMessage) error {
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", parse(t, string(schema))))
	return compiler.MustCompile("schema.json").Validate(parse(t, string(value)))
}

type (
	descriptor struct {
		Name     string
		Required bool
		Schema   json.RawMessage
	}
	methodObject struct {
		Name   string
		Params []descriptor
		Result descriptor
	}
)

func TestDocumentDescribesRealCalls(t *testing.T) {
	f := start(t, rpctest.Options{})
	calls, socket := examples(f), f.dial()
	manual, err := os.ReadFile("../../docs/rpc.md")
	require.NoError(t, err)
	for _, method := range decode[struct{ Methods []methodObject }](t, f.result("rpc.discover", `[]`)).Methods {
		require.True(t, slices.ContainsFunc(calls, func(call [2]string) bool { return call[0] == method.Name }), "no example of %s", method.Name)
		require.Contains(t, string(manual), "`"+method.Name+"`")
		for _, call := range calls {
			if call[0] != method.Name {
				continue
			}
			given := decode[map[string]json.RawMessage](t, call[1])
			for _, p := range method.Params {
				if value, ok := given[p.Name]; ok {
					require.NoError(t, validate(t, p.Schema, value), call)
					delete(given, p.Name)
				} else {
					require.False(t, p.Required, call)
				}
			}
			require.Empty(t, given)
			answer := socket.call(call[0], "%s", call[1])
			require.Nil(t, answer.Error, call)
			require.NoError(t, validate(t, method.Result.Schema, answer.Result), call)
			require.Error(t, validate(t, method.Result.Schema, json.RawMessage(`[{"stray":1}]`)), call)
		}
	}
}

func TestDocumentIsOpenRPC(t *testing.T) {
	folder, compiler := filepath.Join("..", "..", "..", "shared", "vectors", "openrpc"), jsonschema.NewCompiler()
	document := parse(t, start(t, rpctest.Options{}).result("rpc.discover", `[]`)).(map[string]any)
	for _, name := range []string{"json-schema.schema.json", "openrpc.schema.json"} {
		text, err := os.ReadFile(filepath.Join(folder, name))
		if os.IsNotExist(err) {
			t.Skipf("the OpenRPC schema is not in %s", folder)
		}
		require.NoError(t, err)
		schema := parse(t, string(text)).(map[string]any)
		schema["$schema"] = "http://json-schema.org/draft-07/schema#"
		// The source of the schema has a placeholder where a release lists the versions.
		properties, _ := schema["properties"].(map[string]any)
		if version, ok := properties["openrpc"].(map[string]any); ok {
			version["enum"] = []any{"1.3.2"}
		}
		id := schema["$id"].(string)
		require.NoError(t, compiler.AddResource(id, schema))
		require.NoError(t, compiler.AddResource(strings.TrimSuffix(id, "/"), schema))
	}
	schema := compiler.MustCompile("https://meta.open-rpc.org/")
	require.NoError(t, schema.Validate(document))
	document["methods"].([]any)[0].(map[string]any)["result"].(map[string]any)["schema"] = map[string]any{"type": "thing"}
	require.Error(t, schema.Validate(document))
}
