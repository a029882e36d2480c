package crypto

import (
	"bytes"
	"encoding/hex"
	"fmt"
)

// Hex is a byte string whose text form is hex: lower case on output, and either
// case with an optional 0x on input.
type Hex []byte

// MarshalText implements encoding.TextMarshaler.
func (h Hex) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

// UnmarshalText implements encoding.TextUnmarshaler. The result is never nil.
func (h *Hex) UnmarshalText(text []byte) error {
	decoded, err := AppendFromHex(make([]byte, 0, len(text)/2), text)
	if err != nil {
		return err
	}
	*h = decoded
	return nil
}

func (h Hex) String() string { return hex.EncodeToString(h) }

// AppendFromHex appends the bytes that text spells, under the rules of Hex.
func AppendFromHex(dst, text []byte) ([]byte, error) {
	if bytes.HasPrefix(text, []byte("0x")) || bytes.HasPrefix(text, []byte("0X")) {
		text = text[2:]
	}
	out, err := hex.AppendDecode(dst, text)
	if err != nil {
		return dst, fmt.Errorf("not hex: %w", err)
	}
	return out, nil
}

// fillFromHex decodes text into all of dst, which it leaves alone on error.
func fillFromHex(dst, text []byte, what string) error {
	var scratch [BLSSignatureSize]byte
	decoded, err := AppendFromHex(scratch[:0], text)
	if err != nil {
		return fmt.Errorf("%s is %w", what, err)
	}
	if len(decoded) != len(dst) {
		return fmt.Errorf("%s has %d hex digits, not %d", what, 2*len(decoded), 2*len(dst))
	}
	copy(dst, decoded)
	return nil
}
