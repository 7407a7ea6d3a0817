package client_test

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// registryURL is a registry for the examples, which have no testing.T to start one with.
var registryURL string

func TestMain(m *testing.M) {
	folder := must(os.MkdirTemp("", "kedge-example"))
	defer os.RemoveAll(folder)
	db := must(store.Open(context.Background(), store.Location{Dir: folder}))
	defer db.Close()
	core := must(registry.New(context.Background(), registry.Config{Store: db, Authority: "localhost", Key: must(did.GenerateKey(did.Ed25519))}))
	defer core.Close()
	listener := httptest.NewServer(server.NewHandler(core, server.Options{Log: slog.Default()}))
	defer listener.Close()
	registryURL = listener.URL
	m.Run()
}
