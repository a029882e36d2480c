package generals

// oralBook is OM(m), unrolled from the paper's recursion into rounds.
//
// It has a slot for every path that can reach its general. The paths of a round
// lie in one array in numerical order, so no path is stored, and the extensions of
// the path in slot i of round r are the fanOut(r) slots from i·fanOut(r) of round r+1.
type oralBook struct {
	run   Run
	self  ID
	stats *Stats
	// others are the lieutenants but self: those who can extend a path.
	others []ID
	table  valueTable
	// held[r][i] is the place in table of the first value for a path, or absent.
	held [][]place
	// due[r] counts the slots of held[r] that are still absent.
	due []int
	// resolved has the shape of held, and is filled by decide.
	resolved [][]place
}

// The table starts with the default, and has it a second time for slots that got no order.
const (
	absent place = iota
	retreatPlace
)

func newOralBook(run Run, self ID, stats *Stats) *oralBook {
	b := &oralBook{run: run, self: self, stats: stats, table: valueTable{values: []Value{absent: Retreat}}}
	if self == run.Commander {
		return b
	}
	b.table.place(Retreat)
	b.others = run.Lieutenants(self)
	for round, paths := 0, 1; round <= run.M; round++ {
		b.held, b.due = append(b.held, make([]place, paths)), append(b.due, paths)
		paths *= b.fanOut(round)
	}
	return b
}

// fanOut is the number of ways to extend a path of round.
func (b *oralBook) fanOut(round int) int { return len(b.others) - round }

// slot finds a sound path in its round's array.
func (b *oralBook) slot(path Path) int {
	slot := 0
	for k := 1; k < len(path); k++ {
		rank := int(path[k])
		if b.self < ID(path[k]) {
			rank--
		}
		for _, before := range []byte(path[:k]) {
			if before < path[k] {
				rank--
			}
		}
		slot = slot*b.fanOut(k-1) + rank
	}
	return slot
}

// extensions lists the paths that are one longer than path, in the order of their slots.
func (b *oralBook) extensions(dst []Path, path Path) []Path {
	for _, id := range b.others {
		if !path.Has(id) {
			dst = append(dst, path.Then(id))
		}
	}
	return dst
}

func (b *oralBook) command(value Value) []Order {
	return []Order{{Path: NewPath(b.self), Value: value}}
}

func (b *oralBook) take(_ ID, round int, orders []Order, late bool) {
	for _, order := range orders {
		switch slot := &b.held[round][b.slot(order.Path)]; {
		case *slot != absent:
			b.stats.drop(Duplicate, 1)
		case late:
			b.stats.drop(Late, 1)
		default:
			*slot = b.table.place(order.Value)
			b.due[round]--
		}
	}
}

func (b *oralBook) complete(round int) bool { return b.due[round] == 0 }

// close relays every path of round, with the default where no order came.
func (b *oralBook) close(round int) []Order {
	if round == b.run.M {
		return nil
	}
	paths := []Path{NewPath(b.run.Commander)}
	for range round {
		var longer []Path
		for _, path := range paths {
			longer = b.extensions(longer, path)
		}
		paths = longer
	}
	relays := make([]Order, len(paths))
	for i, path := range paths {
		relays[i] = Order{Path: path.Then(b.self), Value: b.table.values[b.held[round][i]]}
	}
	return relays
}

// decide resolves the paths from the longest to the commander's own.
func (b *oralBook) decide() Value {
	b.resolved = make([][]place, len(b.held))
	b.resolved[b.run.M] = b.held[b.run.M]
	var votes []place
	for round := b.run.M - 1; round >= 0; round-- {
		below, width := b.resolved[round+1], b.fanOut(round)
		b.resolved[round] = make([]place, len(b.held[round]))
		for i, own := range b.held[round] {
			votes = append(append(votes[:0], own), below[i*width:(i+1)*width]...)
			b.resolved[round][i] = majority(votes)
		}
	}
	return b.table.values[b.resolved[0][0]]
}

// majority returns what more than half of votes say, or else the default. It finds
// the only candidate by pairing off votes that differ. Absent votes need no care:
// they and the votes to retreat give the default whether or not they win.
func majority(votes []place) place {
	candidate, lead := retreatPlace, 0
	for _, vote := range votes {
		if lead == 0 {
			candidate = vote
		}
		if vote == candidate {
			lead++
		} else {
			lead--
		}
	}
	count := 0
	for _, vote := range votes {
		if vote == candidate {
			count++
		}
	}
	if 2*count > len(votes) {
		return candidate
	}
	return retreatPlace
}

func (b *oralBook) tree(depth int) *Node { return b.subtree(NewPath(b.run.Commander), depth) }

func (b *oralBook) subtree(path Path, depth int) *Node {
	round, slot := len(path)-1, b.slot(path)
	node := &Node{
		Path:     path,
		Held:     b.table.values[b.held[round][slot]],
		Missing:  b.held[round][slot] == absent,
		Resolved: b.table.values[b.resolved[round][slot]],
	}
	switch {
	case round == b.run.M:
	case depth == 0:
		node.Folded = b.fanOut(round)
	default:
		for _, longer := range b.extensions(nil, path) {
			node.Children = append(node.Children, b.subtree(longer, depth-1))
		}
	}
	return node
}
