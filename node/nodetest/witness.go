package nodetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tagma-ledger/tagma/ledger/app"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// repeats is how often each node executes a call on a new instance. Go starts a
// small map at one of eight places, so it takes many runs to see a second order.
const repeats = 24

var errNotDeterministic = errors.New("the application is not deterministic")

// witness is a node's application, with each execution checked against new instances.
type witness struct {
	app.Application
	fresh  func() app.Application
	report func(error)
}

func witnessed(fresh func() app.Application, report func(error)) app.Application {
	w := witness{fresh(), fresh, report}
	if issuing, ok := w.Application.(app.Issuing); ok {
		return struct {
			witness
			app.Issuing
		}{w, issuing}
	}
	return w
}

func (w witness) DescribePayload(payload []byte) (json.RawMessage, error) {
	if describing, ok := w.Application.(app.Describing); ok {
		return describing.DescribePayload(payload)
	}
	return nil, errors.ErrUnsupported
}

func (w witness) Load(store app.Store, opening *chain.Opening) error {
	return w.compare("genesis", store, func(a app.Application, t *trial) { t.err = a.Load(t, opening) }).err
}

func (w witness) Execute(store app.Store, call *app.Call) chain.Result {
	what := fmt.Sprintf("payload %.200q at height %d", call.Payload, call.Height)
	return w.compare(what, store, func(a app.Application, t *trial) { t.result = a.Execute(t, new(*call)) }).result
}

// compare runs step on the node's instance and on new ones, and keeps the writes of the first.
func (w witness) compare(what string, store app.Store, step func(app.Application, *trial)) *trial {
	kept := try(w.Application, store, step)
	for range repeats {
		if difference := kept.differsFrom(try(w.fresh(), store, step)); difference != "" {
			w.report(fmt.Errorf("%w: on the same state, %s %s; does it read a clock, a random source or its own memory, or range over a map?",
				errNotDeterministic, what, difference))
			break
		}
	}
	for _, write := range kept.log {
		write(store)
	}
	return kept
}

// trial is one execution, whose writes stay above the store.
type trial struct {
	below app.Reader
	// written holds the last value under each state key, and nil for a deleted one.
	written map[string][]byte
	log     []func(app.Store)
	result  chain.Result
	err     error
}

func try(a app.Application, below app.Reader, step func(app.Application, *trial)) (t *trial) {
	t = &trial{below: below, written: map[string][]byte{}}
	defer func() {
		if cause := recover(); cause != nil {
			t.result, t.err = chain.Result{Code: chain.CodePanicked}, fmt.Errorf("the application panicked: %v", cause)
		}
	}()
	step(a, t)
	return t
}

// differsFrom words the first difference that the ledger would hash, and is empty if there is none.
func (t *trial) differsFrom(other *trial) string {
	if !bytes.Equal(t.result.Append(nil), other.result.Append(nil)) {
		return fmt.Sprintf("gave %+v once and %+v another time", t.result, other.result)
	}
	if t.result.Code != chain.CodeOK {
		return ""
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(t.written)), slices.Sorted(maps.Keys(other.written))) {
		if once, again := t.show(key), other.show(key); once != again {
			return fmt.Sprintf("left %s with %.200s once and %.200s another time", nameOf(key), once, again)
		}
	}
	return ""
}

func nameOf(key string) string {
	if chain.Space(key[0]) == chain.AccountSpace {
		return fmt.Sprintf("account %x", key[1:])
	}
	return fmt.Sprintf("key %q", key[1:])
}

func (t *trial) show(key string) string {
	if value, found := t.read([]byte(key)); found {
		return fmt.Sprintf("%q", value)
	}
	return "nothing"
}

func (t *trial) read(key []byte) ([]byte, bool) {
	if value, written := t.written[string(key)]; written {
		return value, value != nil
	}
	if chain.Space(key[0]) == chain.AccountSpace {
		return t.below.Account(chain.Address(key[1:]))
	}
	return t.below.Get(key[1:])
}

func (t *trial) write(key, value []byte, redo func(app.Store)) {
	t.written[string(key)], t.log = value, append(t.log, redo)
}

func (t *trial) Account(address chain.Address) ([]byte, bool) {
	return t.read(chain.AccountKey(address))
}

func (t *trial) Get(key []byte) ([]byte, bool) { return t.read(chain.ApplicationSpace.Key(key)) }

func (t *trial) SetAccount(address chain.Address, data []byte) {
	data = append([]byte{}, data...)
	t.write(chain.AccountKey(address), data, func(s app.Store) { s.SetAccount(address, data) })
}

func (t *trial) Set(key, value []byte) {
	key, value = chain.ApplicationSpace.Key(key), append([]byte{}, value...)
	t.write(key, value, func(s app.Store) { s.Set(key[1:], value) })
}

func (t *trial) Delete(key []byte) {
	key = chain.ApplicationSpace.Key(key)
	t.write(key, nil, func(s app.Store) { s.Delete(key[1:]) })
}
