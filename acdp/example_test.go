package acdp_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
)

// A record signed by a did:key verifies without any network.
func Example() {
	key, err := did.GenerateKey(did.Ed25519)
	if err != nil {
		log.Fatal(err)
	}
	signer, err := did.NewSigner(key)
	if err != nil {
		log.Fatal(err)
	}
	request, err := acdp.Draft{Title: "Tests passed", Metadata: map[string]any{"failures": 0}}.Sign(signer)
	if err != nil {
		log.Fatal(err)
	}

	forged := bytes.Replace(request.JSON(), []byte("passed"), []byte("failed"), 1)
	for _, text := range [][]byte{request.JSON(), forged} {
		document, err := acdp.Parse(text)
		if err != nil {
			log.Fatal(err)
		}
		record, err := new(acdp.Verifier).Verify(context.Background(), document).Record()
		if err != nil {
			fmt.Println(acdp.OutcomeOf(err), acdp.CodeOf(err))
			continue
		}
		fmt.Println(record.Title(), record.Agent() == signer.DID())
	}
	// Output:
	// Tests passed true
	// failed hash_mismatch
}
