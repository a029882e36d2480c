package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/tagma-ledger/tagma/consensus/generals"
	"github.com/tagma-ledger/tagma/node/drill"
)

// readableSteps is the most lines in a trace whose depth was not asked for.
const readableSteps = 100

// Trace is how one loyal lieutenant decided.
type Trace struct {
	General generals.ID `json:"general"`
	Root    *Step       `json:"tree"`

	run generals.Run
}

// Step is a generals.Node, with what only an observer knows.
type Step struct {
	Path     string         `json:"path"`
	Held     generals.Value `json:"held"`
	Missing  bool           `json:"missing,omitempty"`
	Resolved generals.Value `json:"resolved"`
	// Traitor says that a traitor sent the order.
	Traitor  bool    `json:"traitor,omitempty"`
	Children []*Step `json:"children,omitempty"`
	Folded   int     `json:"folded,omitempty"`
}

// NewTrace shows the tree of id, a loyal lieutenant, to depth levels below the
// root. Depth 0 picks as many as can be read.
func NewTrace(o *drill.Outcome, id generals.ID, depth int) *Trace {
	if depth == 0 {
		for depth = 1; depth < o.Plan.M && newStep(o, o.Tree(id, depth+1)).size() <= readableSteps; {
			depth++
		}
	}
	return &Trace{General: id, Root: newStep(o, o.Tree(id, depth)), run: o.Plan.Run}
}

func newStep(o *drill.Outcome, node *generals.Node) *Step {
	step := &Step{
		Path: node.Path.String(), Held: node.Held, Missing: node.Missing, Resolved: node.Resolved, Folded: node.Folded,
		Traitor: node.Path != "" && slices.Contains(o.Plan.Traitors, node.Path.Last()),
	}
	for _, child := range node.Children {
		step.Children = append(step.Children, newStep(o, child))
	}
	return step
}

func (s *Step) size() int {
	n := 1
	for _, child := range s.Children {
		n += child.size()
	}
	return n
}

// name is the path, with a star if a traitor sent it.
func (s *Step) name() string {
	switch {
	case s.Path == "":
		return "choice"
	case s.Traitor:
		return s.Path + "*"
	}
	return s.Path
}

func (s *Step) held() string {
	switch {
	case s.Path == "":
		return fmt.Sprintf("%d accepted", len(s.Children))
	case s.Missing:
		return "nothing"
	}
	return s.Held.String()
}

// verdict is what the step resolves to and why, or "" for a step with nothing below it.
func (s *Step) verdict() string {
	switch {
	case s.Path == "":
		return "→ " + s.Resolved.String()
	case s.Folded > 0:
		return fmt.Sprintf("→ %s (%d relays folded)", s.Resolved, s.Folded)
	case len(s.Children) == 0:
		return ""
	}
	votes := map[generals.Value]int{s.Held: 1}
	for _, child := range s.Children {
		votes[child.Resolved]++
	}
	if all := len(s.Children) + 1; 2*votes[s.Resolved] > all {
		return fmt.Sprintf("→ %s (%d of %d)", s.Resolved, votes[s.Resolved], all)
	}
	return fmt.Sprintf("→ %s (no majority)", s.Resolved)
}

func (t *Trace) title() string { return fmt.Sprintf("How general %d decided in %s", t.General, t.run) }

func (t *Trace) legend() string {
	if t.run.Algorithm == generals.SM {
		return "Each path brought a new value with a valid chain; * marks a traitor's.\n" +
			"One value is obeyed. None, or two, mean retreat."
	}
	return "Each path has the order that came down it; * marks a traitor's.\n" +
		"→ is the strict majority of that order and the branches under it."
}

// WriteText draws the tree, with tabs between its columns.
func (t *Trace) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s\n%s\n\n", t.title(), t.legend())
	t.Root.writeText(w, "", "")
}

func (s *Step) writeText(w io.Writer, branch, trunk string) {
	line := branch + s.name() + "\t" + s.held()
	if verdict := s.verdict(); verdict != "" {
		line += " " + verdict
	}
	fmt.Fprintln(w, line)
	for i, child := range s.Children {
		if i < len(s.Children)-1 {
			child.writeText(w, trunk+"├─ ", trunk+"│  ")
		} else {
			child.writeText(w, trunk+"└─ ", trunk+"   ")
		}
	}
}
