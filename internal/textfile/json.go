package textfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/transform"
)

const largeBytes = 1 << 20

var strict = json.JoinOptions(json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true))

// ReadJSON fills target from a JSON file. An unknown or repeated name is an error,
// and every error names the line.
func ReadJSON(path string, target any) error {
	// A large file is never held whole, unless its text is needed to name a line.
	if info, err := os.Stat(path); err == nil && info.Size() > largeBytes && streamJSON(path, target) == nil {
		return nil
	}
	text, err := Read(path)
	if err != nil {
		return err
	}
	return ParseJSON(path, text, target)
}

func streamJSON(path string, target any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return json.UnmarshalRead(bufio.NewReaderSize(transform.NewReader(file, toUTF8()), 1<<16), target, strict)
}

// ParseJSON is ReadJSON for text that Read returned.
func ParseJSON(path string, text []byte, target any) error {
	err := json.Unmarshal(text, target, strict)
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
