// Package codec reads and writes the big-endian fields of which Tagma's binary
// formats are made. A type appends itself to a buffer with Append, and fills
// itself from a Reader with Read. Every value has exactly one encoding.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
)

// Appender is a value that can be encoded.
type Appender interface{ Append(dst []byte) []byte }

// Readable is a pointer to a T that can be decoded.
type Readable[T any] interface {
	*T
	Read(r *Reader)
}

// Decode reads a T that takes up all of data, and may keep references into data.
func Decode[T any, P Readable[T]](data []byte) (*T, error) {
	r, value := NewReader(data), new(T)
	P(value).Read(r)
	if err := r.Done(); err != nil {
		return nil, fmt.Errorf("decoding %T: %w", *value, err)
	}
	return value, nil
}

// Reader consumes fields. After the first failure each call returns a zero
// value, so a decoder reads straight through and checks once.
type Reader struct {
	rest cryptobyte.String
	err  error
}

// NewReader reads from data.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

var errShort = errors.New("the bytes end too early")

// Fail records err unless it is nil or an earlier failure stands.
func (r *Reader) Fail(err error) {
	if r.err == nil && err != nil {
		r.rest, r.err = nil, err
	}
}

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Len is the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

// Done returns the first failure, or an error if bytes are left over.
func (r *Reader) Done() error {
	if len(r.rest) > 0 {
		return fmt.Errorf("%d bytes are left over", len(r.rest))
	}
	return r.err
}

func (r *Reader) need(ok bool) {
	if !ok {
		r.Fail(errShort)
	}
}

// U8 reads one byte.
func (r *Reader) U8() (v uint8) { r.need(r.rest.ReadUint8(&v)); return v }

// U16 reads two bytes.
func (r *Reader) U16() (v uint16) { r.need(r.rest.ReadUint16(&v)); return v }

// U32 reads four bytes.
func (r *Reader) U32() (v uint32) { r.need(r.rest.ReadUint32(&v)); return v }

// U64 reads eight bytes.
func (r *Reader) U64() (v uint64) { r.need(r.rest.ReadUint64(&v)); return v }

// Bool reads a byte that must be 0 or 1.
func (r *Reader) Bool() bool {
	v := r.U8()
	if v > 1 {
		r.Fail(fmt.Errorf("flag is %d, not 0 or 1", v))
	}
	return v == 1
}

// Fill reads len(dst) bytes into dst.
func (r *Reader) Fill(dst []byte) { copy(dst, r.Take(len(dst))) }

// Take returns the next n bytes without copying them; nil if n is 0.
func (r *Reader) Take(n int) (v []byte) {
	if n != 0 {
		r.need(r.rest.ReadBytes(&v, n))
	}
	return v[:len(v):len(v)]
}

// Bytes reads what AppendBytes wrote, without copying it.
func (r *Reader) Bytes() []byte { return r.Take(int(r.U32())) }

// Count reads a four-byte count of items that take at least minBytes each. A
// count that the remaining bytes cannot hold fails, so it is safe to allocate by.
func (r *Reader) Count(minBytes int) int {
	n := int(r.U32())
	if n > len(r.rest)/minBytes {
		r.Fail(errShort)
		return 0
	}
	return n
}

// U32 appends v.
func U32[T ~uint32 | ~int](dst []byte, v T) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(v))
}

// U64 appends each of values.
func U64[T ~uint64](dst []byte, values ...T) []byte {
	for _, v := range values {
		dst = binary.BigEndian.AppendUint64(dst, uint64(v))
	}
	return dst
}

// Bool appends v as one byte.
func Bool(dst []byte, v bool) []byte {
	if v {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// AppendBytes appends a four-byte length and v.
func AppendBytes[T ~[]byte | ~string](dst []byte, v T) []byte {
	return append(U32(dst, len(v)), v...)
}

// AppendList appends a four-byte count and each item.
func AppendList[T any, P interface {
	*T
	Appender
}](dst []byte, items []T) []byte {
	dst = U32(dst, len(items))
	for i := range items {
		dst = P(&items[i]).Append(dst)
	}
	return dst
}

// ReadList reads what AppendList wrote, for items of at least minBytes each.
func ReadList[T any, P Readable[T]](r *Reader, minBytes int) []T {
	n := r.Count(minBytes)
	if n == 0 {
		return nil
	}
	items := make([]T, n)
	for i := 0; i < n && r.err == nil; i++ {
		P(&items[i]).Read(r)
	}
	return items
}

// AppendOptional appends a flag, and *v unless v is nil.
func AppendOptional[T any, P interface {
	*T
	Appender
}](dst []byte, v P) []byte {
	if dst = Bool(dst, v != nil); v == nil {
		return dst
	}
	return v.Append(dst)
}

// ReadOptional reads what AppendOptional wrote.
func ReadOptional[T any, P Readable[T]](r *Reader) *T {
	if !r.Bool() {
		return nil
	}
	v := new(T)
	P(v).Read(r)
	return v
}
