// Package textfile reads files as editors save them, and writes new ones without
// ever replacing one. It imports nothing of Tagma.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Read returns a file's text as Decode does.
func Read(path string) ([]byte, error) {
	read := os.ReadFile
	if path == Stdin {
		read = func(string) ([]byte, error) { return io.ReadAll(os.Stdin) }
	}
	raw, err := read(path)
	if err != nil {
		return nil, err
	}
	text, err := Decode(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func toUTF8() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode turns UTF-8, or UTF-16 with a byte order mark, into UTF-8 without a mark
// whose lines end in a line feed.
func Decode(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(toUTF8(), raw)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("this is not plain text: save it as UTF-8 (in a spreadsheet, as CSV UTF-8)")
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return text, nil
}

// Create writes and syncs a new file. It fails if path exists, and leaves nothing
// behind if the write does.
func Create(path string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w, and is never overwritten", path, fs.ErrExist)
	} else if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Absent returns an error that names the first of paths that exists.
func Absent(paths ...string) error {
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s: %w, and is never overwritten", path, fs.ErrExist)
		}
	}
	return nil
}

// Printable returns text as it is, or quoted with escapes if it holds a line end,
// a control code or a byte that is not UTF-8.
func Printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.Quote(text)
	}
	return text
}
