package acdp

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// Package protocol makes signatures. This file is the only place that checks them.

func isSupported(algorithm did.Algorithm) bool {
	return algorithm == did.Ed25519 || algorithm == did.P256
}

// verifyStatement checks that owner signed a statement, with a key that may have
// been retired since.
func (v *Verifier) verifyStatement(ctx context.Context, statement canon.Value, owner string) (did.Method, error) {
	return v.verifySignature(ctx, statement.Get("signature"), owner, protocol.StatementHash(statement), anyKey)
}

type keyRule bool

const (
	currentKey keyRule = true  // in the DID document's assertionMethod
	anyKey     keyRule = false // in its verificationMethod
)

// verifySignature checks that owner signed message, and returns the key.
func (v *Verifier) verifySignature(ctx context.Context, signature canon.Value, owner, message string, rule keyRule) (did.Method, error) {
	algorithm, keyID := did.Algorithm(signature.Get("algorithm").Text()), signature.Get("key_id").Text()
	if !isSupported(algorithm) {
		return did.Method{}, Errorf(UnsupportedAlgorithm, "signature.algorithm must be %s or %s", did.Ed25519, did.P256)
	}
	verify := func(resolve resolveFunc) (did.Method, error) {
		method, err := findKey(ctx, keyID, owner, resolve)
		switch {
		case err != nil:
			return did.Method{}, err
		case rule == currentKey && !method.Current:
			return did.Method{}, Errorf(KeyNotAuthorized, "the signing key is not in the assertionMethod of its DID document")
		}
		return method, checkSignatureValue(method.Key, signature, message)
	}
	if !did.IsWeb(owner) {
		return verify(nil)
	}

	ctx = did.WithOperation(ctx, time.Now())
	resolved := false
	method, stale := verify(func(ctx context.Context, id string) (*did.Document, error) {
		document, err := v.resolver().Resolve(ctx, id)
		resolved = err == nil
		return document, err
	})
	if stale == nil || !resolved {
		return method, stale
	}
	// The document may come from a cache, and the key may be newer than that.
	document, err := v.resolver().Refresh(ctx, owner)
	if err != nil && CodeOf(stale) == InvalidSignature && !errors.Is(err, did.ErrUnconfirmed) {
		return did.Method{}, stale
	}
	return verify(func(context.Context, string) (*did.Document, error) { return document, err })
}

type resolveFunc func(ctx context.Context, did string) (*did.Document, error)

// findKey returns the key of owner that keyID names. Only a did:web is resolved.
func findKey(ctx context.Context, keyID, owner string, resolve resolveFunc) (method did.Method, err error) {
	if err := checkKeyID(keyID, owner); err != nil {
		return did.Method{}, err
	}
	var document *did.Document
	if did.IsKey(owner) {
		method, err = did.KeyMethod(keyID)
	} else if document, err = resolve(ctx, owner); err == nil {
		method, err = document.Method(keyID)
	}
	if err != nil {
		return did.Method{}, keyError(err)
	}
	return method, nil
}

// maySign reports whether a key's signature on a record counts: a retired key needs
// a receipt, which shows that it signed in its time (RFC-ACDP-0010 §10).
func maySign(key did.Method, receipt *Receipt) bool { return key.Current || receipt != nil }

// checkKeyID makes the checks on a key's name that no DID document can change.
func checkKeyID(keyID, owner string) error {
	switch keyDID, fragment, _ := strings.Cut(keyID, "#"); {
	case keyDID != owner:
		return Errorf(KeyNotAuthorized, "signature.key_id belongs to another DID than the signer's")
	case !did.IsKey(owner) && !did.IsWeb(owner):
		return Errorf(SchemaViolation, "a signer must be a did:web or a did:key")
	case fragment == "":
		return Errorf(KeyResolutionFailed, "signature.key_id must name a key after a #")
	case did.IsKeyless(keyID):
		return &Error{Code: KeyResolutionFailed, Reason: ReasonKeylessEvent, Message: "an attested key can sign only records"}
	}
	return nil
}

func checkSignatureValue(key did.PublicKey, signature canon.Value, message string) error {
	if did.Algorithm(signature.Get("algorithm").Text()) != key.Algorithm() {
		return Errorf(InvalidSignature, "signature.algorithm is not the algorithm of the key")
	}
	value, err := base64.StdEncoding.Strict().DecodeString(signature.Get("value").Text())
	if err != nil || !key.Verify([]byte(message), value) {
		return Errorf(InvalidSignature, "the signature does not verify")
	}
	return nil
}

func keyError(cause error) error {
	switch {
	case errors.Is(cause, did.ErrUnreachable), errors.Is(cause, context.Canceled), errors.Is(cause, context.DeadlineExceeded):
		return &Error{Code: KeyResolutionUnreachable, Message: "the signer's DID document is out of reach", Cause: cause}
	case errors.Is(cause, did.ErrKeyType):
		return &Error{Code: InvalidSignature, Message: "the signing key is not of its declared type", Cause: cause}
	}
	return &Error{Code: KeyResolutionFailed, Message: "signature.key_id does not resolve to a key", Cause: cause}
}
