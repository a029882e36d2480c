package home

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// parseTOML turns each key of a file into an Override whose source is its line,
// so that files, flags and variables are read by the same rules.
func parseTOML(name string, text []byte) ([]Override, error) {
	var document map[string]any
	if err := toml.Unmarshal(text, &document); err != nil {
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := at.Position()
			name = fmt.Sprintf("%s line %d", name, line)
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	file := tomlFile{name: name}
	file.parser.Reset(text)
	for section := ""; file.parser.NextExpression(); {
		node := file.parser.Expression()
		if node.Kind == unstable.KeyValue {
			if err := file.add(section, node); err != nil {
				return nil, err
			}
			continue
		}
		heading := file.start("", node)
		if section = heading.Key; !isSection(section) {
			file.headings = append(file.headings, heading)
		}
	}
	// Apply refuses an unknown heading as it does a key, and a key under it says more.
	return append(file.overrides, file.headings...), file.parser.Error()
}

type tomlFile struct {
	name                string
	parser              unstable.Parser
	overrides, headings []Override
}

// start returns the key of node, in lower case, and its line.
func (f *tomlFile) start(prefix string, node *unstable.Node) Override {
	var line int
	for parts := node.Key(); parts.Next(); {
		prefix += "." + strings.ReplaceAll(strings.ToLower(string(parts.Node().Data)), "-", "_")
		line = f.parser.Shape(parts.Node().Raw).Start.Line
	}
	return Override{Source: fmt.Sprintf("%s line %d", f.name, line), Key: strings.TrimPrefix(prefix, ".")}
}

func (f *tomlFile) add(section string, pair *unstable.Node) error {
	o := f.start(section, pair)
	if slices.ContainsFunc(f.overrides, func(earlier Override) bool { return earlier.Key == o.Key }) {
		return fmt.Errorf("%s: %.80s is set twice", o.Source, o.Key)
	}
	switch value := pair.Value(); value.Kind {
	case unstable.InlineTable:
		for pairs := value.Children(); pairs.Next(); {
			if err := f.add(o.Key, pairs.Node()); err != nil {
				return err
			}
		}
		return nil
	case unstable.Array:
		for items := value.Children(); items.Next(); {
			if kind := items.Node().Kind; kind == unstable.Array || kind == unstable.InlineTable {
				return fmt.Errorf("%s: %.80s is a list of lists or tables", o.Source, o.Key)
			}
			o.Values = append(o.Values, string(items.Node().Data))
		}
	default:
		o.Values = []string{string(value.Data)}
	}
	f.overrides = append(f.overrides, o)
	return nil
}

// TOML writes c as a commented config.toml, in which defaults are commented out.
func (c *Config) TOML() []byte {
	var out bytes.Buffer
	out.WriteString("# A flag (--rpc.listen) or a variable (TAGMA_RPC_LISTEN) overrides a setting here.\n")
	values, defaults, section := reflect.ValueOf(*c), reflect.ValueOf(DefaultConfig()), ""
	for _, s := range Settings() {
		if s.Section != section {
			section = s.Section
			fmt.Fprintf(&out, "\n[%s]\n", section)
		}
		value := tomlValue(values.FieldByIndex(s.index))
		line := s.Name + " = " + value
		if s.Name != "listen" && value == tomlValue(defaults.FieldByIndex(s.index)) {
			line = "# " + line
		}
		fmt.Fprintf(&out, "%-30s # %s\n", line, s.Help)
	}
	return out.Bytes()
}

func tomlValue(v reflect.Value) string {
	switch value := v.Interface(); {
	case v.Kind() == reflect.Slice:
		items := make([]string, v.Len())
		for i := range items {
			items[i] = tomlValue(v.Index(i))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case v.Kind() == reflect.Bool || v.Kind() == reflect.Uint64:
		return fmt.Sprint(value)
	case v.Kind() == reflect.Pointer && v.IsNil():
		return `""`
	case v.Type() == reflect.TypeFor[slog.Level]():
		return strconv.Quote(strings.ToLower(fmt.Sprint(value)))
	default:
		return strconv.Quote(fmt.Sprint(value))
	}
}
