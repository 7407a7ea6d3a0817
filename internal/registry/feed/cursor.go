package feed

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A cursor is a position, encrypted under a fresh nonce, so that it does not even tell
// whether the feed has moved. A restore changes the key. The checksum needs none, and
// so tells a cursor from before a restore from one that this registry never issued.

const checksumSize = 6

var (
	errInvalidCursor = acdp.Errorf(acdp.InvalidCursor, "the cursor is not one of this registry's feed")
	errCursorExpired = acdp.Errorf(acdp.CursorExpired, "the feed has been rebuilt since the cursor was issued: verify again what you rely on")
)

func (f *Feed) checksum(sealed []byte) []byte {
	digest := sha256.Sum256(append([]byte(f.Authority+" "), sealed...))
	return digest[:checksumSize]
}

func (f *Feed) cursorAt(position store.Position) string {
	plain, _ := binary.Append(nil, binary.BigEndian, position) // which has a fixed size
	nonce := make([]byte, f.CursorKey.NonceSize())
	rand.Read(nonce)
	sealed := f.CursorKey.Seal(nonce, nonce, plain, []byte(f.LogID))
	return base64.RawURLEncoding.EncodeToString(append(f.checksum(sealed), sealed...))
}

// positionOf returns a position only: who may see what is decided anew on each page.
func (f *Feed) positionOf(ctx context.Context, cursor string) (position store.Position, err error) {
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	nonceSize := f.CursorKey.NonceSize()
	if err != nil || len(text) < checksumSize+nonceSize || !bytes.Equal(text[:checksumSize], f.checksum(text[checksumSize:])) {
		return position, errInvalidCursor
	}
	sealed := text[checksumSize:]
	plain, err := f.CursorKey.Open(nil, sealed[:nonceSize], sealed[nonceSize:], []byte(f.LogID))
	if err == nil {
		_, err = binary.Decode(plain, binary.BigEndian, &position)
	}
	if err != nil {
		return position, errCursorExpired
	}
	isKnown, err := f.Store.HasPosition(ctx, position)
	if err == nil && !isKnown {
		err = errCursorExpired
	}
	return position, err
}
