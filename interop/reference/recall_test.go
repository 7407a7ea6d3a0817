package reference

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/interop/peers"
)

// subscribe has hints sent to a server of the test's, and returns what the peer needs to check one.
func (d *deployment) subscribe(t *testing.T, token string) (hints <-chan peers.Args) {
	received := make(chan peers.Args, 100)
	var subscription json.RawMessage
	created := make(chan struct{})
	receiver := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-created
		received <- peers.Args{"subscription": subscription, "signature": r.Header.Get(acdp.HintHeader), "body": string(must(io.ReadAll(r.Body)))}
	}))
	receiver.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(d.certificate, d.certificateKey))}}
	receiver.StartTLS()
	t.Cleanup(receiver.Close)
	defer close(created)

	body := fmt.Appendf(nil, `{"filter":{"kind":["lifecycle"]},"callback_url":%q}`, receiver.URL)
	request := must(http.NewRequest(http.MethodPost, d.url+"/subscriptions", bytes.NewReader(body)))
	request.Header = http.Header{"Content-Type": {acdp.MediaType}, "Authorization": {"Bearer " + token}}
	response, err := d.http.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if subscription = must(io.ReadAll(response.Body)); response.StatusCode != http.StatusCreated {
		t.Fatalf("%s", subscription)
	}
	return received
}

func (d *deployment) logIn(t *testing.T, signer *did.Signer) string {
	offer := d.call(t, d.url+"/auth/challenge", peers.Args{"agent_id": signer.DID()})
	var answer peers.Args
	check(t, json.Unmarshal(must(must(acdp.ReadChallenge(offer, signer.DID(), authority)).Answer(signer)), &answer))
	return d.call(t, d.url+"/auth/token", answer).Get("token").Text()
}

func TestTheReferenceFollowsOurFeed(t *testing.T) {
	d := deploy(t)
	hints := d.subscribe(t, d.logIn(t, must(did.NewSigner(must(did.GenerateKey(did.Ed25519))))))
	publish := func(title string, more ...string) string {
		return d.run(t, append([]string{"publish", "--title", title, "--visibility", "public"}, more...)...)
	}
	x, y, me := publish("X"), publish("Y"), d.run(t, "did")
	d.run(t, "retract", x, "--reason", "Wrong")
	d.run(t, "republish", x)
	d.run(t, "retract", d.run(t, "publish", "--title", "Private"))
	publish("Y again", "--supersedes", y)
	revocation := d.run(t, "revoke", me, "--since", acdp.FormatTime(time.Now()), "--as-registry", "--key", "registry.key")

	follow := func(filter peers.Args, since any, effects ...string) (cursor string) {
		t.Helper()
		answer := ask(t, d.rust, "follow", peers.Args{"filter": filter, "since": since})
		want(t, answer, "effects", string(must(canon.Marshal(append([]string{}, effects...)))))
		return answer.Get("cursor").Text()
	}
	cursor := follow(peers.Args{}, nil, "retracted "+x, "republished "+x, "superseded "+y, "key_revocation "+revocation)
	follow(peers.Args{"ctx_id": []string{y}}, nil, "superseded "+y, "key_revocation "+revocation)
	follow(peers.Args{"lineage_bucket": []string{acdp.Bucket(acdp.ID(y).Lineage(), 8)}}, nil, "superseded "+y)
	follow(peers.Args{}, cursor)
	d.run(t, "retract", x, "--as-registry", "--key", "registry.key", "--reason", "Its key was stolen")
	follow(peers.Args{}, cursor, "retracted "+x)
	want(t, ask(t, d.rust, "follow", peers.Args{"filter": peers.Args{}, "since": "unknown"}), "resync", "true")

	select {
	case hint := <-hints:
		ask(t, d.rust, "hint", hint)
		hint["body"] = fmt.Sprint(hint["body"], " ")
		wantRefusal(t, d.rust.Ask("hint", hint, nil), "ACDP-Signature")
	case <-time.After(2 * time.Minute):
		t.Error("no hint came")
	}
}
