package registry

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
)

// A ticket is state that a client carries for the registry, and can neither read
// nor forge. Cursors and login nonces are tickets, so issuing one stores nothing.
type ticket struct {
	Position  int64
	ExpiresAt int64 // in Unix seconds
}

const ticketSize = 16

var ticketEncoding = base64.RawURLEncoding.Strict()

// seal returns the ticket's text. It opens only for the same holder.
func (t ticket) seal(key cipher.AEAD, holder string) string {
	plain := binary.BigEndian.AppendUint64(nil, uint64(t.Position))
	plain = binary.BigEndian.AppendUint64(plain, uint64(t.ExpiresAt))
	nonce := make([]byte, key.NonceSize())
	rand.Read(nonce)
	return ticketEncoding.EncodeToString(key.Seal(nonce, nonce, plain, []byte(holder)))
}

func openTicket(key cipher.AEAD, holder, text string) (t ticket, ok bool) {
	// The decoder skips line ends, and a nonce must have one spelling to be spent once.
	size := key.NonceSize() + ticketSize + key.Overhead()
	sealed, err := ticketEncoding.DecodeString(text)
	if err != nil || len(sealed) != size || len(text) != ticketEncoding.EncodedLen(size) {
		return ticket{}, false
	}
	plain, err := key.Open(nil, sealed[:key.NonceSize()], sealed[key.NonceSize():], []byte(holder))
	if err != nil {
		return ticket{}, false
	}
	return ticket{int64(binary.BigEndian.Uint64(plain)), int64(binary.BigEndian.Uint64(plain[8:]))}, true
}
