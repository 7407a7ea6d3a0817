package client_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
)

// An agent publishes a record about a file, and an auditor who holds the file asks
// who vouched for it.
func Example() {
	ctx := context.Background()
	c, err := client.New(client.Config{Registry: registryURL})
	if err != nil {
		log.Fatal(err)
	}
	key, err := did.GenerateKey(did.Ed25519)
	if err != nil {
		log.Fatal(err)
	}
	signer, err := did.NewSigner(key)
	if err != nil {
		log.Fatal(err)
	}
	digest, err := anchor.File{}.Digest(strings.NewReader("the contents of a report"))
	if err != nil {
		log.Fatal(err)
	}

	request, err := acdp.Draft{
		Title:      "Report reviewed",
		Visibility: acdp.Public,
		Anchors:    []acdp.Anchor{{Scheme: digest.Scheme, Hash: digest.Hash}},
	}.Sign(signer)
	if err != nil {
		log.Fatal(err)
	}
	published, err := c.Publish(ctx, request)
	if err != nil {
		log.Fatal(err)
	}

	record, err := c.Get(ctx, published.ID)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(record.Title(), "is", record.Status())
	for _, voucher := range c.Who(ctx, client.Question{Artifact: digest}).Signers() {
		fmt.Println("vouched for by its signer:", voucher == signer.DID())
	}
	// Output:
	// Report reviewed is active
	// vouched for by its signer: true
}
