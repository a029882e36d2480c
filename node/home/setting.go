package home

import (
	"encoding"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

const envPrefix = "TAGMA_"

// Setting is one field of Config.
type Setting struct {
	Section, Name string
	Help          string
	// List and Switch say whether it takes several values, or true and false.
	List, Switch bool

	index []int
}

// Settings lists every setting, in the order of config.toml.
func Settings() (all []Setting) {
	for section := range reflect.TypeFor[Config]().Fields() {
		for field := range section.Type.Fields() {
			all = append(all, Setting{
				Section: section.Tag.Get("key"), Name: field.Tag.Get("key"), Help: field.Tag.Get("help"),
				List: field.Type.Kind() == reflect.Slice, Switch: field.Type.Kind() == reflect.Bool,
				index: slices.Concat(section.Index, field.Index),
			})
		}
	}
	return all
}

func isSection(name string) bool {
	return slices.ContainsFunc(Settings(), func(s Setting) bool { return s.Section == name })
}

// Key is the setting's full name, such as rpc.tls_cert.
func (s Setting) Key() string { return s.Section + "." + s.Name }

// Flag is the name of its flag, such as rpc.tls-cert.
func (s Setting) Flag() string { return strings.ReplaceAll(s.Key(), "_", "-") }

// Variable is its environment variable, such as TAGMA_RPC_TLS_CERT.
func (s Setting) Variable() string { return envPrefix + strings.ToUpper(s.Section+"_"+s.Name) }

// Override reads the text of a flag or a variable, in which commas or spaces
// separate the items of a list.
func (s Setting) Override(source, text string) Override {
	values := []string{text}
	if s.List {
		values = nil
		for _, item := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
			// An address without a key is one more address of the peer before it.
			if n := len(values); n > 0 && strings.Contains(values[n-1], "@") && strings.Contains(item, ":") && !strings.Contains(item, "@") {
				values[n-1] += "," + item
			} else {
				values = append(values, item)
			}
		}
	}
	return Override{Source: source, Key: s.Key(), Values: values}
}

// Override gives one setting a value.
type Override struct {
	// Source says where the value was written, for error messages.
	Source string
	Key    string
	Values []string
}

// Environment picks the overrides out of a list like os.Environ's. A variable that
// starts like a section and names no setting is kept, for Load to refuse.
func Environment(environ []string) (overrides []Override) {
	settings := Settings()
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		rest, ours := strings.CutPrefix(name, envPrefix)
		section, key, _ := strings.Cut(strings.ToLower(rest), "_")
		if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Variable() == name }); i >= 0 {
			overrides = append(overrides, settings[i].Override(name, text))
		} else if ours && key != "" && isSection(section) {
			overrides = append(overrides, Override{Source: name, Key: section + "." + key, Values: []string{text}})
		}
	}
	return overrides
}

// Apply changes c by each override in turn.
func (c *Config) Apply(overrides ...Override) error {
	settings := Settings()
	for _, o := range overrides {
		i := slices.IndexFunc(settings, func(s Setting) bool { return s.Key() == o.Key })
		if i < 0 {
			return fmt.Errorf("%s: unknown setting %.80q; %s", o.Source, o.Key, hint(settings, o.Key))
		}
		err := assign(reflect.ValueOf(c).Elem().FieldByIndex(settings[i].index), o.Values)
		if err == nil {
			err = c.check()
		}
		if err != nil {
			return fmt.Errorf("%s: %s: %w", o.Source, o.Key, err)
		}
	}
	return nil
}

// hint lists what could have been meant by an unknown key.
func hint(settings []Setting, key string) string {
	section, _, _ := strings.Cut(key, ".")
	var sections, names []string
	for _, s := range settings {
		sections = append(sections, "["+s.Section+"]")
		if s.Section == section {
			names = append(names, s.Name)
		}
	}
	if names == nil {
		return "settings stand under " + strings.Join(slices.Compact(sections), ", ")
	}
	return "[" + section + "] has " + strings.Join(names, ", ")
}

func assign(field reflect.Value, texts []string) error {
	if field.Kind() != reflect.Slice {
		if len(texts) != 1 {
			return fmt.Errorf("takes one value, not %d", len(texts))
		}
		return parseValue(field, strings.TrimSpace(texts[0]))
	}
	field.SetZero()
	for _, text := range texts {
		if text = strings.TrimSpace(text); text == "" {
			return errors.New("an item is empty")
		}
		item := reflect.New(field.Type().Elem()).Elem()
		if err := parseValue(item, text); err != nil {
			return err
		}
		field.Set(reflect.Append(field, item))
	}
	return nil
}

func parseValue(field reflect.Value, text string) (err error) {
	if field.Kind() == reflect.Pointer {
		if field.SetZero(); text == "" {
			return nil
		}
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	var want string
	switch target := field.Addr().Interface().(type) {
	case *slog.Level:
		want, err = "debug, info, warn or error", target.UnmarshalText([]byte(text))
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *string:
		*target = text
	case *bool:
		want = "true or false"
		*target, err = strconv.ParseBool(text)
	case *uint64:
		want = "a whole number"
		*target, err = strconv.ParseUint(strings.ReplaceAll(text, "_", ""), 10, 64)
	case *time.Duration:
		want = `a time with its unit, such as "2s" or "500ms"`
		*target, err = time.ParseDuration(text)
	}
	if err != nil {
		return fmt.Errorf("%.40q is not %s", text, want)
	}
	return nil
}
