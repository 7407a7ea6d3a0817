package reference

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/interop/command"
	"github.com/kedge-acdp/kedge/interop/corpus"
	"github.com/kedge-acdp/kedge/interop/peers"
)

// A deployment is kedge serve over TLS, and the reference's client connected to it.
type deployment struct {
	*world
	kedge command.Kedge
	url   string
	http  *http.Client
	rust  *peers.Peer
}

func deploy(t *testing.T, serveFlags ...string) *deployment {
	peers.Rust.StartFor(t) // skips before the build
	d := &deployment{world: newWorld(t), kedge: must(command.Build(t.TempDir()))}
	for name, text := range map[string][]byte{"ca.pem": d.ca, "cert.pem": d.certificate, "key.pem": d.certificateKey} {
		check(t, os.WriteFile(filepath.Join(d.kedge.Home, name), text, 0o600))
	}
	must(d.kedge.Run("keygen", "--no-passphrase"))
	must(d.kedge.Run("keygen", "--no-passphrase", "-o", "registry.key"))
	d.url = d.start(t, append([]string{"serve", "--authority", authority, "--key", "registry.key", "--open",
		"--tls-cert", "cert.pem", "--tls-key", "key.pem", "--ca", "ca.pem", "--allow-host", d.host, "--allow-callback-host", "127.0.0.1"}, serveFlags...)...)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(d.ca)
	d.http = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	t.Cleanup(d.http.CloseIdleConnections)
	d.rust = d.connect(t, nil)
	return d
}

func (d *deployment) start(t *testing.T, args ...string) (announced string) {
	server, err := d.kedge.Start(args...)
	check(t, err)
	t.Cleanup(func() { check(t, server.Stop()) })
	return server.Announced
}

func (d *deployment) connect(t *testing.T, token any) *peers.Peer {
	return d.startRust(t, "127.0.0.1:"+must(url.Parse(d.url)).Port(), token)
}

// networkFlags let a kedge command reach the registry and the signers' documents.
func (d *deployment) networkFlags() []string {
	return []string{"--registry", "https://" + authority, "--resolve", authority + "=" + d.url, "--ca", "ca.pem", "--allow-host", d.host}
}

func (d *deployment) run(t *testing.T, args ...string) string {
	t.Helper()
	output, err := d.kedge.Run(append(args, d.networkFlags()...)...)
	check(t, err)
	return strings.TrimSpace(string(output))
}

// call makes a request that the reference's client has no method for: a GET, or
// with a body a POST.
func (d *deployment) call(t *testing.T, url string, body peers.Args) canon.Value {
	t.Helper()
	request := must(http.NewRequest(http.MethodGet, url, nil))
	if body != nil {
		request = must(http.NewRequest(http.MethodPost, url, bytes.NewReader(must(canon.Marshal(body)))))
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := d.http.Do(request)
	check(t, err)
	defer response.Body.Close()
	text := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s %s", url, response.Status, text)
	}
	return must(canon.Parse(text))
}

// publish has the reference sign a draft and publish it.
func (d *deployment) publish(t *testing.T, key corpus.Key, draft []byte) (id, lineage string) {
	t.Helper()
	check(t, key.GiveTo(d.rust))
	request, err := d.rust.Run("sign", draft)
	check(t, err)
	args := peers.Args{"request": string(request), "key": uuid.NewString()}
	first, replayed := ask(t, d.rust, "publish", args), ask(t, d.rust, "publish", args)
	want(t, replayed, "ctx_id", string(first.Get("ctx_id").Raw()))
	return first.Get("ctx_id").Text(), first.Get("lineage_id").Text()
}

func draftOf(title, visibility, more string) []byte {
	return fmt.Appendf(nil, `{"title":%q,"type":"analysis","visibility":%q%s}`, title, visibility, more)
}

func want(t *testing.T, answer canon.Value, name, text string) {
	t.Helper()
	if string(answer.Get(name).Raw()) != text {
		t.Errorf("want %s: %s in %s", name, text, answer.Raw())
	}
}

func TestTheirClientAgainstOurRegistry(t *testing.T) {
	d := deploy(t)
	want(t, ask(t, d.rust, "capabilities", nil), "registry_did", `"did:web:`+authority+`"`)
	t.Run("publish and read", func(t *testing.T) { d.forEachKey(t, d.testPublishAndRead) })
	t.Run("login", func(t *testing.T) { d.forEachKey(t, d.testLogin) })
	t.Run("events", func(t *testing.T) { d.forEachKey(t, d.testEvents) })
	t.Run("records of the command", d.testOurCommand)
	t.Run("versions", d.testVersions)
	t.Run("search", d.testSearch)
	t.Run("proofs", d.testProofs)
	t.Run("cosignatures", d.testCosignatures)
	t.Run("revocation", d.testRevocation)
}

func (d *deployment) testPublishAndRead(t *testing.T, key corpus.Key) {
	var ids []string
	for i := range 10 {
		id, _ := d.publish(t, key, d.Draft(i))
		fetched := ask(t, d.rust, "fetch", peers.Args{"ctx_id": id})
		want(t, fetched, "receipt", "true")
		want(t, ask(t, d.rust, "body", peers.Args{"ctx_id": id}), "content_hash", string(fetched.Get("content_hash").Raw()))
		ids = append(ids, id)
	}
	d.run(t, append([]string{"verify", "--signer", key.DID()}, ids...)...)
}

// The reference's client takes a token from its caller. The exchange is written out
// here as the reference's registry defines it, and signed by the reference.
func (d *deployment) testLogin(t *testing.T, key corpus.Key) {
	id, _ := d.publish(t, key, draftOf("Private", "private", ""))
	wantRefusal(t, d.rust.Ask("fetch", peers.Args{"ctx_id": id}, nil), "not found")

	challenge := d.call(t, d.url+"/auth/challenge", peers.Args{"agent_id": key.DID()})
	input := fmt.Sprintf("acdp-registry-auth:v1:%s:%s:%s:%s", challenge.Get("nonce").Text(), key.DID(), authority, challenge.Get("expires_at").Raw())
	want(t, challenge, "signing_input", `"`+input+`"`)
	token := d.call(t, d.url+"/auth/token", peers.Args{
		"agent_id": key.DID(), "key_id": key.KeyID(), "algorithm": key.PublicKey().Algorithm(),
		"nonce": challenge.Get("nonce"), "expires_at": challenge.Get("expires_at"),
		"signature": ask(t, d.rust, "sign-text", peers.Args{"text": input}),
	})
	want(t, ask(t, d.connect(t, token.Get("token").Text()), "fetch", peers.Args{"ctx_id": id}), "receipt", "true")
}

func (d *deployment) testEvents(t *testing.T, key corpus.Key) {
	id, _ := d.publish(t, key, d.Draft(0))
	for _, step := range []struct{ path, kind, status, events string }{
		{"retract", "retracted", `"retracted"`, `["retracted"]`},
		{"republish", "republished", `"active"`, `["retracted","republished"]`},
	} {
		event := ask(t, d.rust, "sign-event", peers.Args{"event_id": uuid.NewString(), "ctx_id": id, "event_type": step.kind, "reason": "a test"})
		d.call(t, d.url+"/contexts/"+url.QueryEscape(id)+"/"+step.path, peers.Args{"event": event})
		fetched := ask(t, d.rust, "fetch", peers.Args{"ctx_id": id})
		want(t, fetched, "status", step.status)
		want(t, fetched, "events", step.events)
	}
	d.run(t, "verify", id)
}

func (d *deployment) testOurCommand(t *testing.T) {
	id := d.run(t, "publish", "--title", "By the command", "--visibility", "public", "--anchor", "ca.pem")
	want(t, ask(t, d.rust, "fetch", peers.Args{"ctx_id": id}), "status", `"active"`)
	d.run(t, "retract", id, "--reason", "a test")
	want(t, ask(t, d.rust, "fetch", peers.Args{"ctx_id": id}), "events", `["retracted"]`)
}

func (d *deployment) testVersions(t *testing.T) {
	key := d.Key(did.Ed25519, "")
	first, lineage := d.publish(t, key, draftOf("One", "public", ""))
	second, _ := d.publish(t, key, draftOf("Two", "public", fmt.Sprintf(`,"version":2,"supersedes":%q`, first)))
	want(t, ask(t, d.rust, "fetch", peers.Args{"ctx_id": first}), "status", `"superseded"`)
	head := ask(t, d.rust, "current", peers.Args{"lineage_id": lineage})
	want(t, head, "ctx_id", `"`+second+`"`)
	want(t, head, "head_receipt", "true")
	if versions := ask(t, d.rust, "lineage", peers.Args{"lineage_id": lineage}); versions.Len() != 2 {
		t.Errorf("the lineage is %s", versions.Raw())
	}
}

// The summaries are so long that a full page would pass the client's limit of 64 KB.
func (d *deployment) testSearch(t *testing.T) {
	key := d.Key(did.Ed25519, "")
	var published, found []string
	for i := range 70 {
		id, _ := d.publish(t, key, draftOf(fmt.Sprint("Narwhal ", i), "public", `,"tags":["sea"],"summary":"`+strings.Repeat("é", 1000)+`"`))
		published = append(published, id)
	}
	for query := (peers.Args{"q": "narwhal", "tags": "sea", "agent_id": key.DID(), "limit": 100}); query["cursor"] != ""; {
		page := ask(t, d.rust, "search", query)
		for _, match := range page.Get("matches").Elements() {
			found = append(found, match.Get("ctx_id").Text())
		}
		query["cursor"] = page.Get("next_cursor").Text()
	}
	if slices.Reverse(found); !slices.Equal(found, published) {
		t.Errorf("found %d of %d records, or in another order", len(found), len(published))
	}
}

func (d *deployment) testProofs(t *testing.T) {
	key := d.Key(did.Ed25519, "")
	var ids []string
	var checkpoints []canon.Value
	for range 9 {
		id, _ := d.publish(t, key, d.Draft(0))
		ids, checkpoints = append(ids, id), append(checkpoints, d.call(t, d.url+"/log/checkpoint", nil))
	}
	last := len(ids) - 1
	for i, id := range ids {
		proof := d.call(t, d.url+"/log/proof?ctx_id="+url.QueryEscape(id), nil)
		want(t, proof, "leaf_index", string(ask(t, d.rust, "inclusion", peers.Args{"ctx_id": id, "proof": proof}).Raw()))
		wantRefusal(t, d.rust.Ask("inclusion", peers.Args{"ctx_id": ids[(i+1)%len(ids)], "proof": proof}, nil), "proof")

		proof = d.call(t, fmt.Sprintf("%s/log/proof?first=%s&second=%s", d.url, checkpoints[i].Get("tree_size").Raw(), checkpoints[last].Get("tree_size").Raw()), nil)
		ask(t, d.rust, "consistency", peers.Args{"checkpoint": checkpoints[i], "proof": proof})
		wantRefusal(t, d.rust.Ask("consistency", peers.Args{"checkpoint": checkpoints[(i+1)%len(ids)], "proof": proof}, nil), "proof")
	}
}

func (d *deployment) testCosignatures(t *testing.T) {
	earlier := d.call(t, d.url+"/log/checkpoint", nil)
	d.publish(t, d.Key(did.Ed25519, ""), d.Draft(0))
	checkpoint := d.call(t, d.url+"/log/checkpoint", nil)
	witness, address, _ := strings.Cut(d.start(t, append([]string{"witness", "https://" + authority}, d.networkFlags()...)...), "=")
	var cosignature canon.Value
	for deadline := time.Now().Add(time.Minute); !cosignature.Exists() && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		cosignature = d.call(t, address+"/log/witness", nil).Get("witness_signatures").Index(0)
	}
	args := peers.Args{"witness": witness, "cosignature": cosignature, "checkpoint": checkpoint}
	want(t, checkpoint, "tree_size", string(ask(t, d.rust, "cosignature", args).Raw()))
	args["checkpoint"] = earlier
	wantRefusal(t, d.rust.Ask("cosignature", args, nil), "cosignature")
}

func (d *deployment) testRevocation(t *testing.T) {
	stolen, spare := d.Key(did.Ed25519, d.webDID("robbed")), d.Key(did.Ed25519, d.webDID("robbed"))
	d.serveDocument("robbed", stolen, spare)
	id, _ := d.publish(t, stolen, d.Draft(0))
	ask(t, d.rust, "fetch", peers.Args{"ctx_id": id})

	revocation := must(acdp.RevocationDraft(stolen.PublicKey().Fingerprint(), time.Now().Add(-time.Hour), "", "a test").Sign(spare.Signer))
	ask(t, d.rust, "publish", peers.Args{"request": string(revocation.JSON()), "key": "revocation"})
	wantRefusal(t, d.rust.Ask("fetch", peers.Args{"ctx_id": id}, nil), "revo")
}
