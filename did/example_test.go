package did_test

import (
	"fmt"
	"log"

	"github.com/kedge-acdp/kedge/did"
)

func newSigner(algorithm did.Algorithm) *did.Signer {
	key, err := did.GenerateKey(algorithm)
	if err != nil {
		log.Fatal(err)
	}
	signer, err := did.NewSigner(key)
	if err != nil {
		log.Fatal(err)
	}
	return signer
}

// A did:key carries its own public key, so the key id is all that a verifier needs.
func Example() {
	signer := newSigner(did.Ed25519)
	signature, err := signer.Sign([]byte("approved"))
	if err != nil {
		log.Fatal(err)
	}

	method, err := did.KeyMethod(signer.KeyID())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(method.Key.Verify([]byte("approved"), signature))
	fmt.Println(method.Key.Verify([]byte("rejected"), signature))
	// Output:
	// true
	// false
}

// After a rotation the old key stays in the document, but is no longer current.
func ExampleNewDocument() {
	old, current := newSigner(did.Ed25519), newSigner(did.P256)
	document, err := did.NewDocument("did:web:example.com",
		did.Method{ID: "key-2", Key: current.PublicKey(), Current: true},
		did.Method{ID: "key-1", Key: old.PublicKey()},
	)
	if err != nil {
		log.Fatal(err)
	}
	for _, method := range document.Methods() {
		fmt.Println(method.ID, method.Key.Algorithm(), method.Current)
	}
	// Output:
	// did:web:example.com#key-2 ecdsa-p256 true
	// did:web:example.com#key-1 ed25519 false
}

func ExampleWebURL() {
	for _, id := range []string{"did:web:example.com%3A8443", "did:web:example.com:8443"} {
		address, err := did.WebURL(id)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(address)
	}
	// Output:
	// https://example.com:8443/.well-known/did.json
	// https://example.com/8443/did.json
}
