package sim

import (
	"reflect"

	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/node/pool"
	"github.com/tagma-ledger/tagma/node/replica"
)

// auditMemory bounds what a replica, its engine and its pool hold, by the size of
// the network and its limits alone.
func (w *world) auditMemory(n *node) {
	// 256 remembered pre-prepares and 64 waiting headers with their bodies; for each
	// node its requests and, in each slot, two votes; for each transaction four entries.
	const maxWindow = 16
	bound := 512 + len(w.nodes)*(32+3*maxWindow*4) + 4*n.replica.Pool().Len()
	if held := census(n); held > bound {
		w.violate("memory", "%s holds %d items in its maps and slices, and the bound is %d", n, held, bound)
	}
}

// census counts the items in every map and slice that a replica can reach, so that
// a collection which someone adds later is counted too.
func census(n *node) int {
	return counter{}.count(reflect.ValueOf(n.replica))
}

// uncounted are the simulator's own, on disk, or bounded by a block's or a client's limits.
var uncounted = map[reflect.Type]bool{
	reflect.TypeFor[replica.Config]():    true,
	reflect.TypeFor[*node]():             true,
	reflect.TypeFor[*usage]():            true,
	reflect.TypeFor[*ledger.View]():      true,
	reflect.TypeFor[*ledger.Importer]():  true,
	reflect.TypeFor[*ledger.Ledger]():    true,
	reflect.TypeFor[*ledger.Execution](): true,
	reflect.TypeFor[*chain.Committee]():  true,
	reflect.TypeFor[*chain.Proposal]():   true,
	reflect.TypeFor[*pool.Submission]():  true,
	reflect.TypeFor[[]byte]():            true,
}

// counter holds the pointers that have been followed.
type counter map[uintptr]bool

func (c counter) count(v reflect.Value) (items int) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() && !uncounted[v.Type()] && !c[v.Pointer()] {
			c[v.Pointer()] = true
			items = c.count(v.Elem())
		}
	case reflect.Interface:
		items = c.count(v.Elem())
	case reflect.Struct:
		for i := 0; i < v.NumField() && (i > 0 || !uncounted[v.Type()]); i++ {
			items += c.count(v.Field(i))
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && (i > 0 || !uncounted[v.Type()]); i++ {
			items += 1 + c.count(v.Index(i))
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			items += 1 + c.count(entry.Value())
		}
	default:
	}
	return items
}
