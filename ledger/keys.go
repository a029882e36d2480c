package ledger

import (
	"fmt"

	"github.com/tagma-ledger/tagma/crypto"
	"github.com/tagma-ledger/tagma/internal/codec"
	"github.com/tagma-ledger/tagma/ledger/chain"
	"github.com/tagma-ledger/tagma/ledger/disk"
)

// FormatVersion numbers the layout of a store.
const FormatVersion = 1

// space is the first byte of a key on disk. Package state owns s, t, u and their capitals.
type space byte

const (
	stampSpace    space = '0' // → format version, genesis hash
	markSpace     space = '1' // → mark
	voteSpace     space = '2' // → epoch, vote record
	importSpace   space = '3' // → importTarget
	missingSpace  space = '4' // span of the snapshot →
	evidenceSpace space = '5' // number → chain.Evidence
	handoverSpace space = '6' // epoch → chain.Handover
	bodySpace     space = 'b' // height, digest, page → epoch, time, transactions
	headerSpace   space = 'c' // height → blockRecord
	resultSpace   space = 'd' // height, page → results
	recentSpace   space = 'h' // 1 byte of a hash, position → segment
	olderSpace    space = 'i' // 2 bytes of a hash, position → segment
	historySpace  space = 'j' // start of an address's hash, position → segment
)

func (s space) key(numbers ...uint64) []byte {
	return codec.U64(append(make([]byte, 0, 48), byte(s)), numbers...)
}

func (s space) at(height chain.Height) []byte { return s.key(uint64(height)) }

func bodyPrefix(height chain.Height, digest crypto.Hash) []byte {
	return append(bodySpace.at(height), digest[:]...)
}

func bodyKey(height chain.Height, digest crypto.Hash, page int) []byte {
	return codec.U32(bodyPrefix(height, digest), page)
}

func resultKey(height chain.Height, page int) []byte { return codec.U32(resultSpace.at(height), page) }

// scanPrefix visits, in rising order, all keys that begin with prefix.
func scanPrefix(r disk.Reader, prefix []byte, visit func(key, value []byte) bool) error {
	return r.Scan(prefix, disk.PrefixEnd(prefix), disk.Ascending, visit)
}

// need reads a key that must be there.
func need(r disk.Reader, key []byte) ([]byte, error) {
	value, found, err := r.Get(key)
	if err == nil && !found {
		err = fmt.Errorf("%w: key %x is missing", ErrDamaged, key)
	}
	return value, err
}

// needDecoded reads and decodes a key that must be there.
func needDecoded[T any, P codec.Readable[T]](r disk.Reader, key []byte) (*T, error) {
	value, err := need(r, key)
	if err != nil {
		return nil, err
	}
	decoded, err := codec.Decode[T, P](value)
	return decoded, damage(err)
}

// readAll decodes the values of a whole space.
func readAll[T any, P codec.Readable[T]](r disk.Reader, s space) (items []T, err error) {
	scanErr := scanPrefix(r, s.key(), func(_, value []byte) bool {
		var item *T
		if item, err = codec.Decode[T, P](append([]byte(nil), value...)); err == nil {
			items = append(items, *item)
		}
		return err == nil
	})
	if scanErr != nil {
		return nil, scanErr
	}
	return items, damage(err)
}
