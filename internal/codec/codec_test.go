package codec

import (
	"encoding/binary"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagma-ledger/tagma/internal/seeded"
)

// sample has a field of every kind.
type sample struct {
	Tag    [2]byte
	Small  uint16
	Medium uint32
	Large  uint64
	Flag   bool
	Bytes  []byte
	Items  []item
	Maybe  *item
}

type item struct{ V uint8 }

func (i *item) Append(dst []byte) []byte { return append(dst, i.V) }
func (i *item) Read(r *Reader)           { i.V = r.U8() }

func (s *sample) Append(dst []byte) []byte {
	dst = U64(U32(binary.BigEndian.AppendUint16(append(dst, s.Tag[:]...), s.Small), s.Medium), s.Large)
	return AppendOptional(AppendList(AppendBytes(Bool(dst, s.Flag), s.Bytes), s.Items), s.Maybe)
}

func (s *sample) Read(r *Reader) {
	r.Fill(s.Tag[:])
	s.Small, s.Medium, s.Large, s.Flag, s.Bytes = r.U16(), r.U32(), r.U64(), r.Bool(), r.Bytes()
	s.Items, s.Maybe = ReadList[item](r, 1), ReadOptional[item](r)
}

var full = &sample{[2]byte{1, 2}, 3, 4, 5, true, []byte{6}, []item{{7}, {8}}, &item{9}}

func TestFieldsAreBigEndian(t *testing.T) {
	want := []byte{1, 2, 0, 3, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0, 5, 1, 0, 0, 0, 1, 6, 0, 0, 0, 2, 7, 8, 1, 9}
	require.Equal(t, want, full.Append(nil))
	got, err := Decode[sample](want)
	require.NoError(t, err)
	require.Equal(t, full, got)
}

func TestOnlyTheWholeEncodingDecodes(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		value := rapid.Make[sample]().Draw(t, "value")
		data := value.Append(nil)
		got, err := Decode[sample](data)
		require.NoError(t, err)
		require.Equal(t, data, got.Append(nil))
		for n := range data {
			_, err = Decode[sample](data[:n])
			require.ErrorIs(t, err, errShort)
		}
		_, err = Decode[sample](append(data, 0))
		require.ErrorContains(t, err, "1 bytes are left over")
	})
}

func TestTheFirstFailureStands(t *testing.T) {
	r := NewReader([]byte{1, 2, 3})
	r.Fail(nil)
	require.EqualValues(t, 1, r.U8())
	r.Fail(io.ErrClosedPipe)
	r.Fail(errors.New("later"))
	require.Zero(t, r.U8())
	require.Equal(t, io.ErrClosedPipe, r.Done())
}

func TestAFlagIsZeroOrOne(t *testing.T) {
	r := NewReader([]byte{2})
	require.False(t, r.Bool())
	require.ErrorContains(t, r.Done(), "flag is 2")
}

func TestACountCannotExceedTheBytes(t *testing.T) {
	for count, want := range map[uint32]int{2: 2, 3: 0, 1<<32 - 1: 0} {
		r := NewReader(append(U32(nil, count), make([]byte, 11)...))
		require.Equal(t, want, r.Count(4))
		require.Equal(t, want == 0, r.Err() != nil)
	}
}

func TestAppendingToTakenBytesLeavesTheInputAlone(t *testing.T) {
	data := []byte{1, 2}
	require.Equal(t, []byte{1, 9}, append(NewReader(data).Take(1), 9))
	require.Equal(t, []byte{1, 2}, data)
}

func FuzzDecode(f *testing.F) {
	f.Add(full.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if value, err := Decode[sample](data); err == nil {
			require.Equal(t, data, value.Append(nil))
		}
	})
}
