package traitor

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/tagma-ledger/tagma/consensus/generals"
)

// Script fixes single orders of the traitors.
type Script []Line

// Line fixes what the last general on Path tells To about that path.
type Line struct {
	Path  generals.Path
	To    generals.ID
	Value generals.Value
	// Silent sends no order in place of Value.
	Silent bool
}

// MaxScriptBytes is the size of the largest script file.
const MaxScriptBytes = 1 << 20

// ParseScript reads the text of a script file, which is TOML:
//
//	send = [
//	  { path = [0], to = [1, 2], value = "attack" },
//	  { path = [0, 3], to = [1], silent = true },
//	]
func ParseScript(text []byte) (Script, error) {
	if len(text) > MaxScriptBytes {
		return nil, fmt.Errorf("a script has at most %d bytes", MaxScriptBytes)
	}
	var file struct {
		Send []struct {
			Path, To []generals.ID
			Value    *string
			Silent   bool
		}
	}
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&file); err != nil {
		return nil, locate(err)
	}
	var script Script
	for i, entry := range file.Send {
		if len(entry.Path) == 0 || len(entry.To) == 0 || entry.Silent == (entry.Value != nil) {
			return nil, fmt.Errorf("entry %d needs path, to, and either value or silent = true", i+1)
		}
		line := Line{Path: generals.NewPath(entry.Path...), Silent: entry.Silent}
		if entry.Value != nil {
			line.Value = generals.ParseValue(*entry.Value)
		}
		for _, line.To = range entry.To {
			script = append(script, line)
		}
	}
	if len(script) == 0 {
		return nil, errors.New(`it fixes no order: write send = [{ path = [0], to = [1], value = "attack" }]`)
	}
	return script, nil
}

// locate puts the line number before a TOML error.
func locate(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: the keys are send, and in it path, to, value and silent; not %q", line, unknown.Errors[0].Key())
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}

// Senders lists the generals that the script speaks for, in order.
func (s Script) Senders() []generals.ID {
	var ids []generals.ID
	for _, line := range s {
		ids = append(ids, line.Path.Last())
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Validate reports the first line that could have no effect in run.
func (s Script) Validate(run generals.Run, traitors []generals.ID) error {
	seen := map[Line]bool{}
	for _, line := range s {
		key := Line{Path: line.Path, To: line.To}
		problem := string(run.CheckPath(line.Path, line.Path.Last(), line.To))
		switch {
		case problem != "":
			problem = fmt.Sprintf("the %s in %s with %d generals", problem, run, run.N)
		case int(line.To) >= run.N:
			problem = fmt.Sprintf("the generals are 0 to %d", run.N-1)
		case !slices.Contains(traitors, line.Path.Last()):
			problem = fmt.Sprintf("its sender, general %d, is not a traitor", line.Path.Last())
		case len(line.Value) > run.MaxValueBytes:
			problem = fmt.Sprintf("a value has at most %d bytes", run.MaxValueBytes)
		case seen[key]:
			problem = "it is fixed twice"
		default:
			seen[key] = true
			continue
		}
		return fmt.Errorf("the script's order %s to general %d: %s", line.Path, line.To, problem)
	}
	return nil
}

// orders returns what the script puts into one message, and all the paths that it
// names there, the silent ones too.
func (s Script) orders(from, to generals.ID, round int) (orders []generals.Order, named map[generals.Path]bool) {
	named = map[generals.Path]bool{}
	for _, line := range s {
		if line.To != to || len(line.Path) != round+1 || line.Path.Last() != from {
			continue
		}
		named[line.Path] = true
		if !line.Silent {
			orders = append(orders, generals.Order{Path: line.Path, Value: line.Value})
		}
	}
	return orders, named
}
