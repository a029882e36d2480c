package rpc

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tagma-ledger/tagma/client"
	"github.com/tagma-ledger/tagma/ledger"
	"github.com/tagma-ledger/tagma/ledger/chain"
)

// method is a handler with what its Go types say about it. Both the dispatcher
// and the OpenRPC document are made from it.
type method struct {
	name, summary string
	params        []param
	result        reflect.Type
	// sends marks the methods that may wait for a block.
	sends bool
	// heavy marks those whose work grows with a block or a page.
	heavy bool
	run   func(s *Server, c call, params jsontext.Value, dst []byte) ([]byte, error)
}

// param is a field of a handler's parameter struct. The fields' order is the order
// by position. The tag json names it, and with omitzero makes it optional; the tag
// doc describes it.
type param struct {
	reflect.StructField
	name     string
	required bool
}

// jsonAppender is a result that encodes itself, without reflection.
type jsonAppender interface {
	AppendJSON(dst []byte) ([]byte, error)
}

// lenientText replaces invalid UTF-8, in an application's or a peer's words, instead of failing.
var lenientText = jsontext.AllowInvalidUTF8(true)

func appendJSON(dst []byte, value any) ([]byte, error) {
	if self, ok := value.(jsonAppender); ok {
		return self.AppendJSON(dst)
	}
	out := bytes.NewBuffer(dst)
	err := json.MarshalWrite(out, value, lenientText)
	return out.Bytes(), err
}

func define[P, R any](name, summary string, handle func(*Server, call, *P) (R, error)) *method {
	m := &method{name: name, summary: summary, result: reflect.TypeFor[R]()}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[P]()) {
		if name, options, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			m.params = append(m.params, param{field, name, options == ""})
		}
	}
	m.run = func(s *Server, c call, text jsontext.Value, dst []byte) ([]byte, error) {
		params := new(P)
		if err := m.decode(text, reflect.ValueOf(params).Elem()); err != nil {
			return nil, err
		}
		if f, ok := any(params).(interface{ floor() chain.Height }); ok {
			if err := s.awaitHeight(c, f.floor()); err != nil {
				return nil, err
			}
		}
		if m.heavy {
			if err := s.readers.Acquire(c.ctx, 1); err != nil {
				return nil, err
			}
			defer s.readers.Release(1)
		}
		result, err := handle(s, c, params)
		if err != nil {
			return nil, err
		}
		return appendJSON(dst, result)
	}
	return m
}

// reading defines a method that answers from one view.
func reading[P, R any](name, summary string, read func(*Server, *ledger.View, *P) (R, error)) *method {
	return define(name, summary, func(s *Server, _ call, params *P) (R, error) {
		view := s.backend.View()
		defer view.Release()
		result, err := read(s, view, params)
		return result, noSuchBlock(view, err)
	})
}

func sending(m *method) *method {
	m.sends = true
	return m
}

func heavy(m *method) *method {
	m.heavy = true
	return m
}

// decode fills the struct into from valid JSON: an array, an object or nothing. A
// null counts as left out.
func (m *method) decode(text jsontext.Value, into reflect.Value) error {
	var named, given uint32 // a bit for each parameter
	if text != nil {
		sc := scan(text)
		defer sc.release()
		next := 0
		err := each(&sc.Decoder, func() error {
			i, err := m.place(sc, text.Kind() == '{', next)
			if next++; err != nil {
				return err
			}
			p := &m.params[i]
			if named&(1<<i) != 0 {
				return invalidParam(p.name, "is given twice")
			}
			if named |= 1 << i; sc.PeekKind() == 'n' {
				return sc.SkipValue()
			}
			given |= 1 << i
			return p.explain(json.UnmarshalDecode(&sc.Decoder, into.FieldByIndex(p.Index).Addr().Interface(), strictMembers))
		})
		if err != nil {
			return err
		}
	}
	for i := range m.params {
		if p := &m.params[i]; p.required && given&(1<<i) == 0 {
			return invalidParam(p.name, "is missing: %s takes %s", m.name, m.signature())
		}
	}
	return nil
}

var strictMembers = json.RejectUnknownMembers(true)

// place says which parameter comes next.
func (m *method) place(sc *scanner, byName bool, position int) (int, error) {
	if !byName {
		if position >= len(m.params) {
			return 0, client.ErrInvalidParams.Errorf("there are too many parameters: %s takes %s", m.name, m.signature())
		}
		return position, nil
	}
	quoted, err := sc.ReadValue()
	if err != nil {
		return 0, err
	}
	name := unquote(quoted)
	i := slices.IndexFunc(m.params, func(p param) bool { return p.name == string(name) })
	if i < 0 {
		return 0, invalidParam(fmt.Sprintf("%.80s", name), "is unknown: %s takes %s", m.name, m.signature())
	}
	return i, nil
}

func (m *method) signature() string {
	names := make([]string, len(m.params))
	for i, p := range m.params {
		names[i] = p.name
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// explain turns a decoding error into words that name no Go type.
func (p *param) explain(err error) error {
	if err == nil {
		return nil
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.Err != nil {
		return invalidParam(p.name, "must be %s: %.200v", p.Tag.Get("doc"), semantic.Err)
	}
	return invalidParam(p.name, "must be %s", p.Tag.Get("doc"))
}

func invalidParam(name, format string, args ...any) *client.Error {
	return client.ErrInvalidParams.Errorf("parameter %q %s", name, fmt.Sprintf(format, args...)).With(client.Facts{Parameter: name})
}
