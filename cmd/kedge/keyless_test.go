package main

import (
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kedge-acdp/kedge/internal/testing/oidctest"
)

func TestKeyless(t *testing.T) {
	commands := map[string]scriptCommand{"host": host, "expand": expand, "resave": resave, "issuer": startIssuer, "first": firstMatch}
	maps.Copy(commands, serveCommands)
	runTranscripts(t, "keyless", commands)
}

// issuer SUBJECT starts an OIDC issuer named $ISSUER, which $ISSUER_ROUTE reaches, with
// a token service at $RUNNER. It writes some tokens for the subject into files.
func startIssuer(ts *testscript.TestScript, _ bool, args []string) {
	issuer := oidctest.Start(ts.Defer, time.Now)
	ts.Setenv("ISSUER", issuer.URL)
	ts.Setenv("ISSUER_ROUTE", strings.TrimPrefix(issuer.URL, "https://")+"="+issuer.Base)
	ts.Setenv("RUNNER", issuer.Base)
	ts.Setenv("RUNNER_SECRET", oidctest.Bearer)
	for name, claims := range map[string]map[string]any{
		"first": nil, "second": nil, "expired": {"exp": 1}, "foreign": {"aud": "did:web:other.test"}, "fork": {"sub": "repo:acme/fork"},
	} {
		ts.Check(os.WriteFile(ts.MkAbs(name+".jwt"), []byte(issuer.Token(args[0], "did:web:localhost", claims)+"\n"), 0o600))
	}
}
