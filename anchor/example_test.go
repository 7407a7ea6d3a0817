package anchor_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
)

func Example() {
	digest, err := anchor.JSON{}.Digest(strings.NewReader(`{"limit": 5, "currency": "EUR"}`))
	if err != nil {
		log.Fatal(err)
	}
	signed, err := canon.From(digest.Anchor()) // one element of a record's anchors
	if err != nil {
		log.Fatal(err)
	}
	for _, artifact := range []string{`{"currency":"EUR","limit":5.0}`, `{"currency":"EUR","limit":50}`, "limit: 5"} {
		fmt.Println(anchor.Builtin().Check(signed, strings.NewReader(artifact)))
	}
	// Output:
	// match <nil>
	// mismatch <nil>
	// cannot_verify line 1, column 1: expected a value
}

func ExampleDigestFile() {
	digest, err := anchor.DigestFile("testdata/budget.csv")
	if err != nil {
		log.Fatal(err)
	}
	draft := acdp.Draft{Title: "Budget approved", Anchors: []acdp.Anchor{digest.Anchor()}}
	fmt.Println(draft.Anchors[0].Scheme, draft.Anchors[0].Hash)
	// Output: kedge.file sha256:e031bd09f58234ccdfae03336f4b042e8c3315aefb5bd6d1060ce8c8c07a6390
}

// textScheme digests text, whatever its line endings.
type textScheme struct{}

func (textScheme) Name() string { return "acme.text" }

func (s textScheme) Digest(artifact io.Reader) (anchor.Digest, error) {
	text, err := io.ReadAll(artifact)
	return anchor.NewDigest(s.Name(), sha256.Sum256(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))), err
}

func ExampleScheme() {
	schemes := append(anchor.Builtin(), textScheme{})
	digest, err := schemes.Digest("acme.text", strings.NewReader("approved\r\n"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(digest.Hash)
	// Output: sha256:7f8518f7db5e9a55049f49c4ea6d6e8f509695231e60cbd607bcb36c88a75a14
}
