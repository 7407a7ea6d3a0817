package contracthash_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
)

func ExampleDefinitionHash() {
	hash, err := contracthash.DefinitionHash([]byte(`{"title": "not hashed", "name": "tide"}`), contracthash.Default)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(hash)
	// Output: 980b9d06340c452259db37d807a01b5e52e58b0f98f9144d76ecea8ad830b1ab
}

func ExampleFromGo() {
	type tool struct {
		Name        string `json:"name"`
		Description string `json:"description,omitempty"`
	}
	value, err := contracthash.FromGo(tool{Name: "tide"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(contracthash.DefinitionHash(value, contracthash.Default))
	// Output: 980b9d06340c452259db37d807a01b5e52e58b0f98f9144d76ecea8ad830b1ab <nil>
}

func ExampleVerifier_Verify() {
	const secret = "32 or more bytes that both sides know"
	tool := []byte(`{"name": "book", "annotations": {"cesteral": {"contractId": "port.book.v1", "schemaVersion": 1}}}`)
	contract, err := contracthash.ContractOf(tool, contracthash.Default)
	if err != nil {
		log.Fatal(err)
	}
	approved, _ := canon.From(map[string]any{"nights": 2})
	token, err := contracthash.Minter{Secret: secret}.Mint("harbour master", contract, approved)
	if err != nil {
		log.Fatal(err)
	}

	verifier := &contracthash.Verifier{Secret: secret}
	for _, nights := range []int{20, 2, 2} {
		args, _ := canon.From(map[string]any{"nights": nights})
		_, err := verifier.Verify(context.Background(), token, contract, args)
		fmt.Println(nights, contracthash.ReasonOf(err))
	}
	// Output:
	// 20 ACTION_HASH_MISMATCH
	// 2 OK
	// 2 REPLAYED_JTI
}
