package registry_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/registry"
)

func Example() {
	ctx := context.Background()
	agent := must(did.NewSigner(must(did.GenerateKey(did.Ed25519))))
	folder := must(os.MkdirTemp("", "registry"))
	defer os.RemoveAll(folder)

	reg := must(registry.Open(ctx, folder, registry.Config{Producers: []string{agent.DID()}}))
	defer reg.Close()
	server := httptest.NewServer(reg.Handler()) // or an http.Server of your own
	defer server.Close()

	c := must(client.New(client.Config{Registry: server.URL, Login: client.As(agent)}))
	published := must(c.Publish(ctx, must(acdp.Draft{Title: "Tests passed"}.Sign(agent))))
	record := must(c.Get(ctx, published.ID))
	fmt.Println(record.Title(), "has a receipt from", record.Receipt().Registry())
	// Output: Tests passed has a receipt from did:web:localhost
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
