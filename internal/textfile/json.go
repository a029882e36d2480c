package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ReadJSON fills target from a JSON file. An unknown or repeated name is an error,
// and every error names the line.
func ReadJSON(path string, target any) error {
	text, err := Read(path)
	if err != nil {
		return err
	}
	return ParseJSON(path, text, target)
}

// ParseJSON is ReadJSON for text that Read returned.
func ParseJSON(path string, text []byte, target any) error {
	err := json.Unmarshal(text, target, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true))
	at := func(offset int64) string {
		return fmt.Sprintf("%s line %d", path, 1+bytes.Count(text[:min(int(offset), len(text))], []byte("\n")))
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%s: not valid JSON: %w", at(e.ByteOffset), e.Err)
	}
	e, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(e.Err, json.ErrUnknownName):
		return fmt.Errorf("%s: unknown field %.80q", at(e.ByteOffset), e.JSONPointer.LastToken())
	case e.JSONKind == '0' && e.Err != nil && len(e.JSONValue) > 0:
		return fmt.Errorf("%s: %.80s: %.40s is not a whole number in range", at(e.ByteOffset), e.JSONPointer, e.JSONValue)
	case e.JSONKind == '0':
		return fmt.Errorf("%s: %.80s cannot be a bare number (amounts and keys go in quotes)", at(e.ByteOffset), e.JSONPointer)
	case e.Err != nil:
		return fmt.Errorf("%s: %.80s: %w", at(e.ByteOffset), e.JSONPointer, e.Err)
	}
	return fmt.Errorf("%s: %.80s cannot be %s", at(e.ByteOffset), cmp.Or(e.JSONPointer, "the file"), kinds[e.JSONKind])
}

var kinds = map[jsontext.Kind]string{'"': "in quotes", '{': "an object", '[': "a list", 't': "true", 'f': "false", 'n': "null"}
