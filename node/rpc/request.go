package rpc

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tagma-ledger/tagma/client"
)

// request is one call of a message. Its fields point into the message.
type request struct {
	id      jsontext.Value // nil in a notification
	method  []byte
	params  jsontext.Value // nil if there are none
	invalid string         // why it is no JSON-RPC request, if it is not
}

// scanner reads JSON that lies in memory, without copying it.
type scanner struct {
	jsontext.Decoder
	source bytes.Buffer
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// Repeated names are valid JSON. They are refused where they mean something.
var scanOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

func scan(text []byte) *scanner {
	sc := scanners.Get().(*scanner)
	sc.source = *bytes.NewBuffer(text)
	sc.Reset(&sc.source, scanOptions...)
	return sc
}

func (sc *scanner) release() {
	sc.source = bytes.Buffer{}
	sc.Reset(&sc.source)
	scanners.Put(sc)
}

// each calls visit for each element of the array, or member of the object, that comes next.
func each(dec *jsontext.Decoder, visit func() error) error {
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != ']' && dec.PeekKind() != '}' {
		err = visit()
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

// unquote returns the text of a valid JSON string, or nil for any other value.
func unquote(value jsontext.Value) []byte {
	if value.Kind() != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return text
}

// tooDeep spares the decoder a nesting for which it would need megabytes of stack.
func tooDeep(text []byte) bool {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= maxNesting {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(text) && depth <= maxNesting; i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == '[' || c == '{'):
			depth++
		case !inString && (c == ']' || c == '}'):
			depth--
		}
	}
	return depth > maxNesting
}

// parseMessage appends the calls of a message to requests. A refusal is for the message as a whole.
func parseMessage(requests []request, text []byte, maxCalls int) (_ []request, batch bool, refusal *client.Error) {
	if tooDeep(text) {
		return nil, false, client.ErrInvalidRequest.Errorf("the request is nested more than %d deep", maxNesting).With(client.Facts{Limit: maxNesting})
	}
	sc := scan(text)
	defer sc.release()
	add := func() error {
		if len(requests) == maxCalls {
			return client.ErrInvalidRequest.Errorf("the batch has more than %d calls: split it, or use tagma_sendTransactions", maxCalls).With(client.Facts{Limit: maxCalls})
		}
		r, err := readRequest(&sc.Decoder)
		requests = append(requests, r)
		return err
	}
	var err error
	if batch = sc.PeekKind() == '['; batch {
		err = each(&sc.Decoder, add)
	} else {
		err = add()
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return nil, false, refusal
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, false, client.ErrParse.Errorf("the request is empty")
	case err != nil:
		return nil, false, client.ErrParse.Errorf("the request is not valid JSON: %.300v", err)
	case len(bytes.Trim(text[sc.InputOffset():], " \t\r\n")) > 0:
		return nil, false, client.ErrParse.Errorf("the request goes on after its JSON value, at byte %d: put several calls in an array", sc.InputOffset())
	case len(requests) == 0:
		return nil, false, client.ErrInvalidRequest.Errorf("the batch is empty")
	}
	return requests, batch, nil
}

// readRequest fails only if the JSON is not valid.
func readRequest(dec *jsontext.Decoder) (r request, err error) {
	if dec.PeekKind() != '{' {
		return request{invalid: "a request must be a JSON object"}, dec.SkipValue()
	}
	var version, method, other jsontext.Value
	var repeated bool
	err = each(dec, func() error {
		name, err := dec.ReadValue()
		if err != nil {
			return err
		}
		member := &other
		switch other = nil; string(unquote(name)) {
		case "jsonrpc":
			member = &version
		case "method":
			member = &method
		case "id":
			member = &r.id
		case "params":
			member = &r.params
		}
		repeated = repeated || *member != nil
		*member, err = dec.ReadValue()
		return err
	})
	if r.params.Kind() == 'n' {
		r.params = nil
	}
	switch r.method = unquote(method); {
	case repeated:
		r.id, r.invalid = nil, "the request has a member twice"
	case r.id != nil && r.id.Kind() != '"' && r.id.Kind() != '0' && r.id.Kind() != 'n':
		r.id, r.invalid = nil, `"id" must be a string, a number or null`
	case string(unquote(version)) != "2.0":
		r.invalid = `the request must have "jsonrpc": "2.0"`
	case method.Kind() != '"':
		r.invalid = `"method" must be a string`
	case r.params != nil && r.params.Kind() != '[' && r.params.Kind() != '{':
		r.invalid = `"params" must be an array or an object`
	}
	return r, err
}
