package textfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDecodeGivesOneTextForEveryWayOfSavingIt(t *testing.T) {
	for name, raw := range map[string]string{
		"plain":     "é\nb\n",
		"BOM":       "\xef\xbb\xbfé\nb\n",
		"CRLF":      "é\r\nb\r\n",
		"CR":        "é\rb\r",
		"UTF-16 LE": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\n\x00",
		"UTF-16 BE": "\xfe\xff\x00\xe9\x00\n\x00b\x00\n",
	} {
		text, err := Decode([]byte(raw))
		require.NoError(t, err, name)
		require.Equal(t, "é\nb\n", string(text), name)
	}
	_, err := Decode([]byte("PK\x03\x04\x14\x00"))
	require.ErrorContains(t, err, "not plain text")
}

func TestCreateNeverReplacesAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, Absent(path))
	require.NoError(t, Create(path, []byte("first"), 0o600))
	require.ErrorIs(t, Create(path, []byte("second"), 0o600), fs.ErrExist)
	require.ErrorIs(t, Absent(path+"2", path), fs.ErrExist)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "first", string(text))
}

type sample struct {
	Name  string `json:"name"`
	Sizes []int8 `json:"sizes"`
}

func TestJSONErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"nome\": \"a\"}":                   `f line 2: unknown field "nome"`,
		"{\"name\": \"a\",\n\n\"name\": \"b\"}": "f line 3: not valid JSON: duplicate",
		"{\"name\":\n7}":                        "f line 2: /name cannot be a bare number",
		"{\"sizes\": [1,\n300]}":                "f line 2: /sizes/1: 300 is not a whole number in range",
		"{\n\"name\": \"a\"":                    "f line 2: not valid JSON",
		"[]":                                    "f line 1: the file cannot be a list",
	} {
		require.ErrorContains(t, ParseJSON("f", []byte(text), new(sample)), want)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Add([]byte(`{"name":"a","sizes":[1,2]}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if text, err := Decode(raw); err == nil {
			if err := ParseJSON("f", text, new(sample)); err != nil {
				require.ErrorContains(t, err, "f line ")
			}
		}
		require.False(t, strings.ContainsFunc(Printable(string(raw)), func(r rune) bool { return !strconv.IsGraphic(r) }))
	})
}

func TestALargeJSONFileReadsLikeASmallOne(t *testing.T) {
	path, rows := filepath.Join(t.TempDir(), "large.json"), strings.Repeat("1,\r\n", 300_000)
	require.NoError(t, os.WriteFile(path, []byte("\uFEFF["+rows+"2]"), 0o600))
	var numbers []int
	require.NoError(t, ReadJSON(path, &numbers))
	require.Len(t, numbers, 300_001)

	require.NoError(t, os.WriteFile(path, []byte("["+rows+"x]"), 0o600))
	require.ErrorContains(t, ReadJSON(path, &numbers), "line 300001")
}
