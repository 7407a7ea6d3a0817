// Package did holds the identities that sign ACDP records: keys, signatures,
// did:key and the DID documents of did:web. It does no I/O.
//
// # Signing
//
// [NewSigner] wraps any [crypto.Signer] with an Ed25519 or P-256 key, be it in
// memory, in ssh-agent or in a KMS. The signer's identity is the key's did:key,
// which needs no hosting. [Signer.As] signs under a did:web instead, which
// survives a change of key; [NewDocument] writes the did.json to host for it.
//
// # Verifying
//
// A signature names its key by a DID URL. [KeyMethod] reads the key out of a
// did:key. For a did:web, a [Resolver] supplies the [Document], and
// [Document.Method] finds the key in it. [PublicKey.Verify] then gives the verdict.
//
// Ed25519 is checked strictly, so that no signature is valid for every message.
// A P-256 signature has two valid forms: never use signature bytes as an identity.
//
// # Errors
//
// An error that wraps [ErrUnreachable] may pass with time. Every other one is
// permanent. No error quotes the content of a DID document.
package did
