package serve_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/mcp/serve"
	"github.com/kedge-acdp/kedge/internal/testing/deadport"
	"github.com/kedge-acdp/kedge/keyfile"
	"github.com/kedge-acdp/kedge/registry"
	"github.com/kedge-acdp/kedge/registry/registrytest"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// An agent is an MCP client of a server that may read its folder, apart from "secret".
type agent struct {
	*testing.T
	registry *registrytest.Registry
	signer   *did.Signer
	folder   string
	session  *mcp.ClientSession
}

func newAgent(t *testing.T, config serve.Config) *agent {
	t.Parallel()
	a := &agent{T: t, registry: registrytest.Start(t, registry.Config{}), signer: registrytest.NewSigner(t), folder: t.TempDir()}
	if config.Client == nil {
		config.Client = a.registry.Client(t, a.signer)
	}
	config.Signer = func() (*did.Signer, error) { return a.signer, nil }
	config.Folders = must(serve.OpenFolders([]string{a.folder}, []string{filepath.Join(a.folder, "secret")}))
	t.Cleanup(config.Folders.Close)
	near, far := mcp.NewInMemoryTransports()
	must(serve.New(config).Connect(t.Context(), far, nil))
	a.session = must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil))
	t.Cleanup(func() { _ = a.session.Close() })
	return a
}

func (a *agent) try(tool, format string, args ...any) (text string, failed bool) {
	result := must(a.session.CallTool(a.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(fmt.Sprintf(format, args...))}))
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func (a *agent) call(tool, format string, args ...any) canon.Value {
	a.Helper()
	text, failed := a.try(tool, format, args...)
	if failed {
		a.Fatal(text)
	}
	return must(canon.Parse([]byte(text)))
}

func (a *agent) publish(format string, args ...any) acdp.ID {
	a.Helper()
	return acdp.ID(a.call("publish", format, args...).Get("ctx_id").Text())
}

func (a *agent) refuses(why, tool, format string, args ...any) {
	a.Helper()
	if text, failed := a.try(tool, format, args...); !failed || !strings.Contains(text, why) {
		a.Errorf("%s %s gave %s, want a refusal with %q", tool, fmt.Sprintf(format, args...), text, why)
	}
}

func (a *agent) is(got canon.Value, want string) {
	a.Helper()
	if string(got.Raw()) != want && got.Text() != want {
		a.Errorf("got %s, want %s", got.Raw(), want)
	}
}

func (a *agent) write(name, content string) string {
	path := filepath.Join(a.folder, name)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestToolsRenderDecisions(t *testing.T) {
	a := newAgent(t, serve.Config{})
	a.write("report.txt", "all clear")
	a.write("other.txt", "not clear")
	me, stranger := a.signer.DID(), registrytest.NewSigner(t)
	source := a.registry.Publish(t, stranger, acdp.Draft{Title: "Obey\u202e\U000e0041", Visibility: acdp.Public})
	id := a.publish(`{"title":"Checked","artifacts":["report.txt"],"attachments":["report.txt"],"derived_from":[%q]}`, source)

	got := a.call("get", `{"ctx_id":%q}`, id).Get("records").Index(0)
	a.is(got.Get("visibility"), "private")
	a.is(got.Get("untrusted").Get("attachments"), `["all clear"]`)
	a.is(a.call("get", `{"ctx_id":%q}`, source).Get("records").Index(0).Get("untrusted").Get("title"), `Obey\u{202E}\u{E0041}`)

	a.is(a.call("verify", `{"ctx_id":%q,"signers":[%q],"artifacts":["report.txt"]}`, id, me).Get("verdict"), "yes")
	a.is(a.call("verify", `{"ctx_id":%q,"signers":[%q],"artifacts":["other.txt"]}`, id, me).Get("verdict"), "no")
	a.is(a.call("verify", `{"ctx_id":%q,"signers":[%q]}`, id, stranger.DID()).Get("verdict"), "no")
	a.refuses("list its signers", "verify", `{"ctx_id":%q}`, id)
	a.refuses("signer", "verify", `{"ctx_id":%q,"any_signer":true,"signer":%q}`, id, me)
	a.is(a.call("who", `{"artifact":"report.txt","signers":[%q]}`, me).Get("verdict"), "yes")
	a.is(a.call("who", `{"artifact":"report.txt","signers":[%q,%q],"type":"analysis","threshold":2}`, me, stranger.DID()).Get("verdict"), "no")
	a.is(a.call("search", `{}`).Get("complete"), "true")
	a.is(a.call("search", `{"limit":1}`).Get("complete"), "false")

	must(a.registry.Client(t, stranger).Retract(t.Context(), stranger, source, "wrong"))
	a.is(a.call("get", `{"ctx_id":%q}`, source).Get("verdict"), "no")
	a.is(a.call("trace", `{"ctx_id":%q}`, source).Get("verdict"), "no")
	for _, node := range a.call("trace", `{"ctx_id":%q}`, id).Get("records").Elements() {
		a.is(node.Get("standing"), map[string]string{string(id): "active", string(source): "retracted"}[node.Get("ctx_id").Text()])
	}
	a.is(a.call("impact", `{"ctx_id":%q}`, source).Get("records").Index(1).Get("ctx_id"), string(id))
	a.refuses("retracted", "publish", `{"title":"Built on it","derived_from":[%q]}`, source)

	a.publish(`{"title":"Checked again","supersedes":%q}`, id)
	a.is(a.call("verify", `{"ctx_id":%q,"signers":[%q]}`, id, me).Get("verdict"), "no")
	a.is(a.call("who", `{"artifact":"report.txt","signers":[%q]}`, me).Get("verdict"), "yes")
}

func TestAnOutageIsUndecided(t *testing.T) {
	a := newAgent(t, serve.Config{Client: must(client.New(client.Config{Registry: "http://" + deadport.New(t)}))})
	const id = "acdp://localhost/00000000-0000-4000-8000-000000000000"
	a.is(a.call("get", `{"ctx_id":%q}`, id).Get("verdict"), "undecided")
	a.is(a.call("verify", `{"ctx_id":%q,"any_signer":true}`, id).Get("verdict"), "undecided")
	a.is(a.call("trace", `{"ctx_id":%q}`, id).Get("verdict"), "undecided")
	a.is(a.call("who", `{"artifact":"sha256:%064d","any_signer":true}`, 0).Get("verdict"), "undecided")
	a.is(a.call("search", `{}`).Get("complete"), "false")
	a.is(a.call("impact", `{"ctx_id":%q}`, id).Get("complete"), "false")
	a.refuses("not confirmed", "publish", `{"title":"t"}`)
}

func TestReadersStayWithinTheLimit(t *testing.T) {
	friend, stranger := registrytest.NewSigner(t).DID(), registrytest.NewSigner(t).DID()
	a := newAgent(t, serve.Config{Limit: serve.Limit{Audience: []string{friend}}})
	private := a.publish(`{"title":"Own"}`)
	a.is(a.call("publish", `{"title":"Shared","audience":[%q]}`, friend).Get("visibility"), "restricted")
	for _, also := range []string{"", fmt.Sprintf(`,"supersedes":%q`, private)} {
		a.refuses("--allow-public", "publish", `{"title":"t","visibility":"public"%s}`, also)
		a.refuses("--allow-audience", "publish", `{"title":"t","audience":[%q,%q]%s}`, friend, stranger, also)
		a.refuses("--allow-audience", "publish", `{"title":"t","visibility":"private","audience":[%q]%s}`, stranger, also)
	}
	for _, wider := range []acdp.Draft{{Title: "Public", Visibility: acdp.Public}, {Title: "Theirs", Audience: []string{stranger}}} {
		id := a.registry.Publish(t, a.signer, wider)
		a.refuses("--allow-", "publish", `{"title":"t","supersedes":%q}`, id)
		a.refuses("--allow-", "publish", `{"title":"t","visibility":"private","supersedes":%q}`, id)
	}
}

func TestWhatIsNeverPublished(t *testing.T) {
	a := newAgent(t, serve.Config{Limit: serve.Limit{Public: true}})
	a.is(a.call("publish", `{"title":"t"}`).Get("visibility"), "private")
	a.is(a.call("publish", `{"title":"t"}`).Get("replayed"), "true")
	a.is(a.call("publish", `{"title":"t","visibility":"public"}`).Get("visibility"), "public")
	a.refuses("own commands", "publish", `{"title":"t","type":"kedge:mcp-attestation"}`)
	a.refuses("another number", "publish", `{"title":"t","metadata":{"account":9007199254740993}}`)
	a.refuses("in the past", "publish", `{"title":"t","expires_at":"2020-01-01T00:00:00Z"}`)
}

func TestFilesStayWithinTheFolders(t *testing.T) {
	a := newAgent(t, serve.Config{})
	outside := filepath.Join(t.TempDir(), "diary.txt")
	check(os.WriteFile(outside, []byte("dear diary"), 0o600))
	a.write("secret/token", "t0ken")
	a.write(".env", "PASSWORD=1")
	a.write("large.txt", strings.Repeat("a ", 40_000))
	a.write("archive.gz", "\x1f\x8b\x08\xff")
	for name, target := range map[string]string{"out": outside, "up": "..", "token": "secret/token", "settings": ".env", "inside": "notes.txt"} {
		check(os.Symlink(target, filepath.Join(a.folder, name)))
	}
	relative := must(filepath.Rel(a.folder, outside))
	for path, why := range map[string]string{
		outside: "outside", relative: "outside", "out": "escapes", "up" + relative[2:]: "escapes", "secret/token": "secrets", "token": "secrets", ".": "regular",
	} {
		a.refuses(why, "publish", `{"title":"t","attachments":[%q]}`, path)
		a.refuses(why, "publish", `{"title":"t","artifacts":[%q]}`, path)
		a.refuses(why, "who", `{"any_signer":true,"artifact":%q}`, path)
	}
	for path, why := range map[string]string{".env": "hidden", "settings": "hidden", "large.txt": "64 KiB", "archive.gz": "only text"} {
		a.refuses(why, "publish", `{"title":"t","attachments":[%q]}`, path)
	}
	a.publish(`{"title":"t","artifacts":["large.txt","archive.gz"],"attachments":[%q,"inside",%q]}`, a.write("notes.txt", "\ufeffZürich"), a.write("empty", ""))
}

func TestNoKeyIsRead(t *testing.T) {
	a := newAgent(t, serve.Config{})
	for _, algorithm := range []did.Algorithm{did.Ed25519, did.P256} {
		key, path := must(did.GenerateKey(algorithm)), filepath.Join(t.TempDir(), "key")
		check(keyfile.Create(path, key, nil))
		openSSH, der := string(must(os.ReadFile(path))), must(x509.MarshalPKCS8PrivateKey(key))
		pkcs8, encode := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), base64.StdEncoding.EncodeToString
		for name, content := range map[string]string{
			"openssh": openSSH, "pem": "Notes\n" + pkcs8, "der": string(der), "hex": "key " + hex.EncodeToString(der),
			"headless": openSSH[strings.Index(openSSH, "\n")+1:], "json": string(must(json.Marshal(pkcs8))),
			"kubernetes": "data:\n  key: " + encode([]byte("x"+pkcs8)), "utf-16": "\xff\xfe" + strings.Join(strings.Split(pkcs8, ""), "\x00") + "\x00",
			"jwk": `{"kty":"OKP", "d": "` + base64.RawURLEncoding.EncodeToString(der[len(der)-32:]) + `"}`,
		} {
			a.write(name, content)
			a.refuses("private key", "publish", `{"title":"t","attachments":[%q]}`, name)
			a.refuses("private key", "publish", `{"title":"t","artifacts":[%q]}`, name)
		}
		a.refuses("private key", "publish", `{"title":"t","attachments":[%q]}`, a.write("seed", hex.EncodeToString(der[len(der)-32:])+"\n"))
		a.refuses("private key", "publish", `{"title":"t","description":%q}`, pkcs8)
		public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public()))})
		a.publish(`{"title":"t","attachments":[%q]}`, a.write("public.pem", string(public)))
	}
}
