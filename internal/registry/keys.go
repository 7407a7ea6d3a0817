package registry

import (
	"context"
	"crypto"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/issuer"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// ErrOtherKey reports a key that is not the store's current one. Taking it
// silently would let a mistyped path retire the real key.
var ErrOtherKey = errors.New("the store's current key is another one")

func (r *Registry) takeKey(key crypto.Signer) error {
	if err := acdp.CheckAuthority(r.authority); err != nil {
		return err
	}
	signer, err := did.NewSigner(key)
	if err != nil {
		return err
	}
	if r.signer, err = signer.As(r.DID(), ""); err != nil {
		return err
	}
	r.publicKey = signer.PublicKey().DID()
	r.issuer, err = issuer.New(r.authority, r.signer)
	return err
}

// announceKey makes this node's key the store's current one.
func (r *Registry) announceKey(ctx context.Context, mayRotate bool) error {
	if head, err := r.store.Head(ctx); err != nil || head.CurrentKey == r.publicKey {
		return err
	}
	return r.store.Update(ctx, func(tx *store.Tx) error {
		switch current := tx.Head.CurrentKey; {
		case current == r.publicKey:
			return nil
		case mayRotate && tx.Head.Sealed:
			return errors.New("the store is sealed, so its key cannot change")
		case current == "" || mayRotate:
			if err := r.checkNotStolen(ctx, tx); err != nil {
				return err
			}
			return tx.UseKey(ctx, r.publicKey)
		default:
			return fmt.Errorf("%w, %s", ErrOtherKey, current)
		}
	})
}

// A keyList is a store or a transaction.
type keyList interface {
	Keys(ctx context.Context) ([]store.Key, error)
}

// checkNotStolen keeps a node from signing what readers will refuse, as if the
// registry had lied to them.
func (r *Registry) checkNotStolen(ctx context.Context, list keyList) error {
	keys, err := list.Keys(ctx)
	if slices.ContainsFunc(keys, func(key store.Key) bool { return key.PublicKey == r.publicKey && isStolen(key) }) {
		return errors.New("this node's key was stolen: start it with the registry's current key")
	}
	return err
}

func isStolen(key store.Key) bool { return key.StolenSince.Valid }

func isDropped(key store.Key) bool { return key.Dropped }

// keyIDs returns the names that some of a registry's keys sign under. It passes over
// a damaged key, which Check reports.
func keyIDs(registryDID string, keys []store.Key, wanted func(store.Key) bool) (ids []string) {
	for _, key := range keys {
		if public, err := did.ParseKey(key.PublicKey); err == nil && wanted(key) {
			id, _ := public.KeyID(registryDID, "") // which fails only for a bad name or DID
			ids = append(ids, id)
		}
	}
	return ids
}

// Document returns the registry's did.json. Retired keys stay in it, outside
// assertionMethod, so that their receipts still verify. Dropped ones do not.
func (r *Registry) Document(ctx context.Context) (*did.Document, error) {
	keys, err := r.store.Keys(ctx)
	if err != nil {
		return nil, err
	}
	return documentOf(r.DID(), slices.DeleteFunc(keys, isDropped))
}

func documentOf(id string, keys []store.Key) (_ *did.Document, err error) {
	methods := make([]did.Method, len(keys))
	for i, key := range keys {
		methods[i].Current = key.Current
		if methods[i].Key, err = did.ParseKey(key.PublicKey); err != nil {
			return nil, err
		}
	}
	return did.NewDocument(id, methods...)
}

// A selfResolver answers for the registry's own DID from the store: the
// registry may be unable to reach its own public address.
type selfResolver struct {
	registry *Registry
	others   did.Resolver
}

func newSelfResolver(r *Registry, others did.Resolver) selfResolver {
	if others == nil {
		others = did.Documents(nil)
	}
	return selfResolver{r, others}
}

func (s selfResolver) Resolve(ctx context.Context, id string) (*did.Document, error) {
	if id != s.registry.DID() {
		return s.others.Resolve(ctx, id)
	}
	document, err := s.registry.Document(ctx)
	if err != nil {
		return nil, errors.Join(did.ErrUnreachable, err)
	}
	return document, nil
}

func (s selfResolver) Refresh(ctx context.Context, id string) (*did.Document, error) {
	if id != s.registry.DID() {
		return s.others.Refresh(ctx, id)
	}
	return s.Resolve(ctx, id)
}

// secrets are the symmetric keys that all nodes derive from the store's secret.
type secrets struct {
	tokens  []byte
	hints   []byte
	nonces  cipher.AEAD
	cursors cipher.AEAD
	terms   termHasher
}

func deriveSecrets(root []byte) (s secrets, err error) {
	keys, err := hkdf.Key(sha256.New, root, nil, "kedge registry secrets", 4*32+len(s.terms))
	if err != nil {
		return s, err
	}
	s.tokens, s.terms, s.hints = keys[:32], termHasher(keys[96:112]), keys[112:]
	if s.nonces, err = chacha20poly1305.NewX(keys[32:64]); err != nil {
		return s, err
	}
	s.cursors, err = chacha20poly1305.NewX(keys[64:96])
	return s, err
}
