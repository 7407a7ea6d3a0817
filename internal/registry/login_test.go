package registry_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func (n node) answer(answer []byte) response {
	n.t.Helper()
	return n.Do(n.t, http.MethodPost, "/auth/token", answer)
}

func TestNodesShareChallengesAndTokens(t *testing.T) {
	clock := testregistry.NewClock(time.Now())
	onBoth(t, options{Now: clock.Now}, func(t *testing.T, n node) {
		nodes, signer := []node{n, start(t, n.Options)}, testregistry.NewSigner(t)
		path := testregistry.Path(n.Publish(t, signer, acdp.Draft{Title: "private"}))
		answer := must(n.Challenge(t, signer.DID()).Answer(signer))
		if _, statuses := race(8, func(i int) response { return nodes[i%2].answer(answer) }); statuses[200] != 1 || statuses[403] != 7 {
			t.Errorf("one challenge, eight times: %v", statuses)
		}
		token := n.LogIn(t, signer)
		clock.Advance(59 * time.Minute)
		expect(t, nodes[1].Read(t, token, path), 200, "")
		clock.Advance(time.Minute + time.Second)
		expect(t, nodes[1].Read(t, token, path), 403, acdp.NotAuthorized)
	})
}

func TestLoginRefusals(t *testing.T) {
	clock := testregistry.NewClock(time.Now())
	n, signer, stranger := start(t, options{Now: clock.Now}), testregistry.NewSigner(t), testregistry.NewSigner(t)
	for name, change := range map[string]func(*acdp.Challenge){
		"made-up nonce":            func(c *acdp.Challenge) { c.Nonce = "abc" },
		"another agent's nonce":    func(c *acdp.Challenge) { c.Nonce = n.Challenge(t, stranger.DID()).Nonce },
		"another registry's nonce": func(c *acdp.Challenge) { c.Nonce = start(t, options{}).Challenge(t, c.Agent).Nonce },
		"another authority":        func(c *acdp.Challenge) { c.Authority = "far.example" },
		"longer life":              func(c *acdp.Challenge) { c.ExpiresAt++ },
		"too late":                 func(*acdp.Challenge) { clock.Advance(301 * time.Second) },
		"after a failed attempt":   func(c *acdp.Challenge) { expect(t, n.answer(must(c.Answer(stranger))), 403, acdp.NotAuthorized) },
		"spent, in a new spelling": func(c *acdp.Challenge) { n.answer(must(c.Answer(signer))); c.Nonce += "\n" },
	} {
		challenge := n.Challenge(t, signer.DID())
		change(&challenge)
		t.Run(name, func(t *testing.T) { expect(t, n.answer(must(challenge.Answer(signer))), 403, acdp.NotAuthorized) })
	}
	unreachable, _ := webSigner(t)
	expect(t, n.answer(must(n.Challenge(t, unreachable.DID()).Answer(unreachable))), 502, acdp.KeyResolutionUnreachable)
	expect(t, n.Do(t, http.MethodPost, "/auth/challenge", []byte(`{"agent_id":"me"}`)), 400, acdp.SchemaViolation)
}

func TestForgedTokensAreRefused(t *testing.T) {
	n, signer := start(t, options{}), testregistry.NewSigner(t)
	own, other := strings.Split(n.LogIn(t, signer), "."), strings.Split(n.LogIn(t, testregistry.NewSigner(t)), ".")
	for _, token := range []string{
		"nonsense",
		own[0] + "." + other[1] + "." + own[2],
		base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + own[1] + ".",
		start(t, options{Key: n.Options.Key}).LogIn(t, signer),
	} {
		expect(t, n.Read(t, token, "/contexts/search"), 403, acdp.NotAuthorized)
	}
}
