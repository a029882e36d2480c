package keyfile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/tagma-ledger/tagma/crypto"
)

// maxWorkFactor keeps a damaged file from asking scrypt for more than 1 GiB.
const maxWorkFactor = 20

// encrypt returns an armored age file, which the age program can also open.
func encrypt(seed crypto.Seed, passphrase string) (string, error) {
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	armored := armor.NewWriter(&text)
	plain, err := age.Encrypt(armored, recipient)
	if err != nil {
		return "", err
	}
	_, err = plain.Write(seed[:])
	err = errors.Join(err, plain.Close(), armored.Close())
	return text.String(), err
}

// decrypt words its errors to follow the name of the file.
func decrypt(armored string, ask Passphrase) ([]byte, error) {
	if ask == nil {
		return nil, ErrLocked
	}
	passphrase, err := ask()
	if err != nil {
		return nil, fmt.Errorf("is encrypted: %w", err)
	}
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return nil, ErrLocked // the passphrase is empty
	}
	identity.SetMaxWorkFactor(maxWorkFactor)
	plain, err := age.Decrypt(armor.NewReader(strings.NewReader(armored)), identity)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, ErrWrongPassphrase
	} else if err != nil {
		return nil, ErrDamaged
	}
	seed, err := io.ReadAll(plain)
	if err != nil {
		return nil, ErrDamaged
	}
	return seed, nil
}
