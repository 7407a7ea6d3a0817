package guard_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/guard"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/trust"
)

// These tests play the scenarios of the ACDP fixtures mcp-002 to mcp-008, whose
// letters the comments give. The known answers of mcp-001 are in package toolresult.

const (
	hashedResult = `{"content":[{"text":"42","type":"text"}],"isError":false,"structuredContent":{"n":42}}`
	fullResult   = `{"content": [{"type":"text","text":"42"}], "structuredContent":{"n":42.0},"isError":false,"_meta":{"com.example/trace":"abc"}}`
	serverMeta   = `"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"modern","version":"2"}}`
)

// A proxy is a rig that records to a real registry.
type proxy struct {
	*rig
	t        *testing.T
	registry *testregistry.Registry
	rec      *recorder.Recorder
	clock    *testregistry.Clock
	journal  *journal.Journal

	mu        sync.Mutex
	publishes []string // the key and the body of each attempt
	intercept func(w http.ResponseWriter, attempt int, store func(http.ResponseWriter))
}

func newProxy(t *testing.T, rec recorder.Recorder) *proxy {
	t.Parallel()
	p := &proxy{t: t, rec: &rec, clock: testregistry.NewClock(time.Now())}
	p.registry = testregistry.Start(t, testregistry.Options{WrapHandler: p.watch})
	rec.Signer, rec.Visibility = testregistry.NewSigner(t), acdp.Private
	if rec.Timeout == 0 {
		rec.Timeout = patience
	}
	var err error
	if rec.Client, err = client.New(client.Config{Registry: p.registry.URL, Login: client.As(rec.Signer)}); err != nil {
		t.Fatal(err)
	}
	rec.Endpoint, _ = recorder.NewEndpoint(mcp.Target{Command: []string{"server"}}, nil)
	if p.journal, err = journal.Open(t.Context(), t.TempDir()); err != nil {
		t.Fatal(err)
	}
	rec.Server = "notes"
	if err := rec.Start(p.journal, func(string) {}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = rec.Stop(), p.journal.Close() })
	p.restart()
	return p
}

func (p *proxy) restart() {
	p.rig = newRig(p.t, guard.Config{Recorder: p.rec, Now: p.clock.Now})
}

func (p *proxy) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || r.URL.Path != "/contexts" {
			next.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		p.mu.Lock()
		p.publishes = append(p.publishes, r.Header.Get("Idempotency-Key")+" "+string(body))
		attempt, intercept := len(p.publishes), p.intercept
		p.mu.Unlock()
		if intercept == nil {
			next.ServeHTTP(w, r)
		} else {
			intercept(w, attempt, func(w http.ResponseWriter) { next.ServeHTTP(w, r) })
		}
	})
}

func (p *proxy) onPublish(intercept func(w http.ResponseWriter, attempt int, store func(http.ResponseWriter))) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

func (p *proxy) attempts() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.publishes)
}

func (p *proxy) handshake() *proxy {
	p.client.send(`{"id":"i","method":"initialize"}`)
	p.client.expect(p.server.answer("initialize", `{"protocolVersion":"2025-11-25","serverInfo":{"name":"legacy","version":"1"}}`))
	return p
}

// start sends a request, and has the server answer it with result.
func (p *proxy) start(id int, method, params, result string) {
	p.t.Helper()
	request := p.client.send(`{"id":%d,"method":%q,"params":{%s}}`, id, method, params)
	got := p.server.nextValue()
	if got.Get("method").Text() == mcp.MethodListTools {
		p.server.send(`{"id":%s,"result":{"tools":[%s,%s]}}`, got.Get("id").Raw(), readTool, writeTool)
		got = p.server.nextValue()
	}
	p.equal("the request", string(got.Raw()), request)
	p.server.send(`{"id":%d,"result":%s}`, id, result)
}

// exchange is start, and returns the result that the client gets.
func (p *proxy) exchange(id int, method, params, result string) canon.Value {
	p.t.Helper()
	p.start(id, method, params, result)
	return p.client.nextValue().Get("result")
}

func (p *proxy) read(arguments, result string) canon.Value {
	p.t.Helper()
	return p.exchange(1, "tools/call", `"name":"read","arguments":`+arguments, result)
}

func linkOf(result canon.Value) canon.Value { return result.Get("_meta").Get(provenance.LinkKey) }

func (p *proxy) verify(result canon.Value) (*acdp.Record, error) {
	verified := p.rec.Client.VerifyToolResult(p.t.Context(), trust.Policy{Signers: []string{p.rec.Signer.DID()}}, trust.ToolCall{Result: result})
	return verified.Record, verified.Err()
}

func (p *proxy) recordOf(result canon.Value) *acdp.Record {
	p.t.Helper()
	record, err := p.verify(result)
	if err != nil {
		p.t.Fatalf("%v: %.500s", err, result.Raw())
	}
	return record
}

// expectHash computes a hash of the record apart from the code that made it.
func (p *proxy) expectHash(result canon.Value, member, canonical string) {
	p.t.Helper()
	salt, _ := base64.RawURLEncoding.DecodeString(linkOf(result).Get("salt").Text())
	p.equal(member, p.recordOf(result).Metadata().Get(member).Text(), fmt.Sprintf("sha256:%x", sha256.Sum256(append(salt, canonical...))))
}

func (p *proxy) identityIn(result canon.Value) string {
	p.t.Helper()
	record := p.recordOf(result).Metadata()
	server := record.Get("server")
	return fmt.Sprintf("%s %s %s", record.Get("mcp_protocol_version").Text(), server.Get("name").Text(), server.Get("version").Raw())
}

func (p *proxy) equal(what string, got, want any) {
	p.t.Helper()
	if fmt.Sprintf("%s", got) != fmt.Sprintf("%s", want) {
		p.t.Errorf("%s:\ngot  %.600s\nwant %.600s", what, got, want)
	}
}

func (p *proxy) expectAttempts(want int) {
	p.t.Helper()
	isOfNoResult := func(attempt string) bool { return strings.Contains(attempt, trail.Type) }
	if got := len(slices.DeleteFunc(p.attempts(), isOfNoResult)); got != want {
		p.t.Errorf("%d publishes, want %d", got, want)
	}
}

func (p *proxy) expectWithheld(result canon.Value) {
	p.t.Helper()
	content := result.Get("content")
	if !result.Get("isError").Bool() || content.Len() != 1 || !strings.Contains(content.Index(0).Get("text").Text(), "provenance publishing failed") ||
		!linkOf(result).Get("failed").Bool() || bytes.Contains(result.Raw(), []byte("42")) {
		p.t.Errorf("not the failure result: %s", result.Raw())
	}
}

func withLink(link []byte) string {
	return fmt.Sprintf(`%s,%q:%s}}`, strings.TrimSuffix(fullResult, "}}"), provenance.LinkKey, link)
}

func TestMCP002ResultsAreNotAltered(t *testing.T) {
	p := newProxy(t, recorder.Recorder{}).handshake()
	result := p.read(`{}`, fullResult) // A, B
	p.equal("the result", result.Raw(), withLink(linkOf(result).Raw()))
	p.expectHash(result, "result_hash", hashedResult)

	upstream := withLink([]byte(`{"failed": true}`)) // C
	p.equal("a result with the server's link", p.read(`{}`, upstream).Raw(), upstream)
	p.expectAttempts(2)

	p.server.expect(p.call(2, "read"))
	p.client.expect(p.server.send(`{"id":2,"error":{"code":1,"message":"no"}}`))
	p.expectAttempts(2)
}

func TestMCP003TheLink(t *testing.T) {
	p := newProxy(t, recorder.Recorder{Embed: []string{"write"}}).handshake()
	stored, release := make(chan struct{}), make(chan struct{})
	p.onPublish(func(w http.ResponseWriter, _ int, store func(http.ResponseWriter)) { // C
		close(stored)
		<-release
		store(w)
	})
	p.start(1, "tools/call", `"name":"read"`, fullResult)
	<-stored
	p.expectQuiet()
	p.onPublish(nil)
	close(release)

	result := p.client.nextValue().Get("result") // A
	link, record := linkOf(result), p.recordOf(result)
	p.equal("the link", link.Raw(), fmt.Sprintf(`{"content_hash":%q,"ctx_id":%q,"registry":"localhost","salt":%q}`, record.ContentHash(), record.ID(), link.Get("salt").Text()))
	p.expectHash(result, "arguments_hash", `{}`)
	definition, _ := contracthash.DefinitionHash([]byte(readTool), contracthash.Default)
	if !record.HasAnchor("kedge.mcp-tool", "sha256:"+definition) || record.Visibility() != acdp.Private {
		t.Errorf("not private, or without the definition: %s", record.Body().Raw())
	}

	unsalted := p.exchange(1, "tools/call", `"name":"write"`, fullResult) // B
	if linkOf(unsalted).Get("salt").Exists() || p.recordOf(unsalted).Metadata().Get("salted").Bool() {
		t.Errorf("salted: %s", unsalted.Raw())
	}

	_, err := p.verify(parse(t, strings.Replace(string(result.Raw()), `"42"`, `"43"`, 1))) // D
	if trust.VerdictOf(err) != trust.No || !strings.Contains(err.Error(), "not of this result") {
		t.Errorf("a changed result: %v", err)
	}
}

func TestMCP004PublishFailure(t *testing.T) {
	p := newProxy(t, recorder.Recorder{FailClosed: []string{"write"}, Timeout: 4 * time.Second}).handshake()
	p.onPublish(func(w http.ResponseWriter, attempt int, store func(http.ResponseWriter)) { // D
		if attempt == 1 {
			store(httptest.NewRecorder())
			w.WriteHeader(http.StatusBadGateway)
		} else {
			store(w)
		}
	})
	record := p.recordOf(p.read(`{}`, fullResult))
	attempts := p.attempts()
	if key := "acdp-mcp-" + record.ContentHash()[len("sha256:"):] + " "; len(attempts) != 2 || attempts[0] != attempts[1] || !strings.HasPrefix(attempts[0], key) {
		t.Errorf("attempts: %q", attempts)
	}
	if checkpoint, err := p.rec.Client.Checkpoint(t.Context(), "localhost"); err != nil || checkpoint.Size() != 1 {
		t.Errorf("not one publication: %v", err)
	}

	p.onPublish(func(w http.ResponseWriter, _ int, _ func(http.ResponseWriter)) { // A
		w.Header().Set("Content-Type", acdp.MediaType)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprint(w, `{"error":{"code":"rate_limited","message":"slow down"}}`)
	})
	p.equal("when refused", p.read(`{}`, fullResult).Raw(), withLink([]byte(`{"failed":true,"error":"rate_limited"}`)))
}

func TestMCP004RegistryOutOfReach(t *testing.T) {
	p := newProxy(t, recorder.Recorder{FailClosed: []string{"write"}, Timeout: 4 * time.Second}).handshake()
	p.registry.Close() // B, C
	p.equal("when out of reach", p.read(`{}`, fullResult).Raw(), withLink([]byte(`{"failed":true}`)))
	p.expectWithheld(p.exchange(1, "tools/call", `"name":"write"`, fullResult))
}

func TestMCP005DerivedFrom(t *testing.T) {
	p := newProxy(t, recorder.Recorder{}).handshake()
	id := func(n int) string { return fmt.Sprintf("acdp://example.com/00000000-0000-4000-8000-%012d", n) }

	arguments := fmt.Sprintf(`{"\uff5e":%q,"\ud83c\udf0d":%q,"b":[%q,{"x":%q}],"a":%q,`, id(4), id(3), id(2), id(1), id(1)) + // A
		fmt.Sprintf(`%q:["see %s",%q,%q]}`, id(5), id(6), strings.Replace(id(7), "ex", "EX", 1), strings.Replace(id(8), "-4", "-1", 1)) // B
	result := p.read(arguments, fmt.Sprintf(`{"content":[{"text":%q}]}`, id(9))) // C
	p.equal("derived_from", p.recordOf(result).DerivedFrom(), []string{id(1), id(2), id(3), id(4)})

	var many []string // D
	for n := range 1001 {
		many = append(many, id(n))
	}
	cited := p.recordOf(p.read(`{"all":["`+strings.Join(many, `","`)+`"]}`, fullResult)).DerivedFrom()
	p.equal("derived_from", cited, many[:1000])
}

func TestMCP006Embedding(t *testing.T) {
	p := newProxy(t, recorder.Recorder{Embed: []string{"write"}}).handshake()
	expect := func(result canon.Value, dataRefs, embeddedAndSalted string) {
		t.Helper()
		record := p.recordOf(result)
		p.equal("data_refs", record.Body().Get("data_refs").Raw(), dataRefs)
		p.equal("embedded and salted", fmt.Sprint(record.Metadata().Get("embedded").Bool(), record.Metadata().Get("salted").Bool()), embeddedAndSalted)
	}
	expect(p.read(`{}`, fullResult), `[]`, "false true") // A

	embedded := p.exchange(1, "tools/call", `"name":"write"`, fullResult) // B
	expect(embedded, `[{"embedded":{"content":`+hashedResult+`,"encoding":"json"},"format":"json","type":"primary_result"}]`, "true false")
	p.expectHash(embedded, "result_hash", hashedResult)

	large := `{"content":[{"text":"` + strings.Repeat("x", 64<<10) + `"}]}` // C
	expect(p.exchange(1, "tools/call", `"name":"write"`, large), `[]`, "false true")
}

func TestMCP007Salting(t *testing.T) {
	p := newProxy(t, recorder.Recorder{}).handshake()
	first, second := p.recordOf(p.read(`{"card_pin":"1234"}`, fullResult)), p.recordOf(p.read(`{"card_pin":"1234"}`, fullResult))
	a, b := first.Metadata(), second.Metadata()
	if !a.Get("salted").Bool() || a.Get("arguments_hash").Text() == b.Get("arguments_hash").Text() || bytes.Contains(first.JSON(), []byte("card_pin")) { // A, B
		t.Errorf("%s\n%s", a.Raw(), b.Raw())
	}
	p.equal("the server", a.Get("server").Raw(), b.Get("server").Raw()) // C

	for descriptor, target := range map[string]mcp.Target{ // D
		`{"url":"https://example.com:8443/mcp"}`:          {URL: "https://me:pw@example.com:8443/mcp?key=k#f", Header: http.Header{"A": {"b"}}},
		`{"args":["--token","[redacted]"],"command":"s"}`: {Command: []string{"s", "--token", "t"}, Env: []string{"A=b"}},
	} {
		endpoint, _ := recorder.NewEndpoint(target, nil)
		p.equal(descriptor, endpoint.Hash, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(descriptor))))
	}
}

const modernRead = `"name":"read",` + modernMeta

func TestMCP008ServerIdentity(t *testing.T) {
	p := newProxy(t, recorder.Recorder{FailClosed: []string{"write"}})
	named := `{"content":[],` + serverMeta + `}`
	p.equal("A", p.identityIn(p.exchange(1, "tools/call", modernRead, named)), `2026-07-28 modern "2"`)
	p.equal("B", p.identityIn(p.exchange(1, "tools/call", modernRead, fullResult)), `2026-07-28 unknown `)

	p.exchange(1, "server/discover", modernMeta, `{"ttlMs":5000,`+serverMeta+`}`)
	p.equal("C", p.identityIn(p.exchange(1, "tools/call", modernRead, fullResult)), `2026-07-28 modern "2"`)
	p.clock.Advance(6 * time.Second)
	p.equal("C, expired", p.identityIn(p.exchange(1, "tools/call", modernRead, fullResult)), `2026-07-28 unknown `)

	p.equal("F", p.read(`{}`, fullResult).Raw(), withLink([]byte(`{"failed":true}`)))
	p.expectWithheld(p.exchange(1, "tools/call", `"name":"write"`, fullResult))

	p.handshake()
	p.equal("H", p.identityIn(p.read(`{}`, named)), `2025-11-25 legacy "1"`)
	p.equal("H", p.identityIn(p.exchange(1, "tools/call", modernRead, named)), `2026-07-28 modern "2"`)
}

func TestMCP008IncompleteResults(t *testing.T) {
	p := newProxy(t, recorder.Recorder{})
	for _, result := range []string{`{"resultType": "input_required","requestState":"s"}`, `{"resultType":"novel","content":[]}`} { // D, G
		p.equal("the result", p.exchange(1, "tools/call", modernRead+`,"arguments":{"region":"EU"}`, result).Raw(), result)
	}
	p.expectAttempts(0)
	result := p.exchange(2, "tools/call", modernRead+`,"arguments":{"region":"EU-West"},"requestState":"s","inputResponses":{}`, `{"resultType":"complete","content":[]}`)
	p.expectHash(result, "arguments_hash", `{"region":"EU-West"}`)
	p.expectHash(result, "request_id_hash", `2`)
	p.expectHash(result, "result_hash", `{"content":[]}`)
	p.expectAttempts(1)
}

func TestMCP008Tasks(t *testing.T) {
	p := newProxy(t, recorder.Recorder{FailClosed: []string{"read"}, Timeout: 4 * time.Second})
	const handle, poll = `{"resultType":"task","taskId":"t"}`, `"taskId":"t",` + modernMeta
	const completed = `{"status":"completed","result":` + fullResult + `,` + serverMeta + `}`

	p.equal("the handle", p.exchange(7, "tools/call", modernRead+`,"arguments":{"a":1}`, handle).Raw(), handle) // E
	for _, state := range []string{`{"status":"working"}`, `{"status":"failed","error":{}}`, `{"status":"cancelled"}`} {
		p.equal("the state", p.exchange(8, "tasks/get", poll, state).Raw(), state)
	}
	p.server.send(`{"method":"notifications/tasks","params":{"taskId":"t","result":%s,"status":"completed"}}`, fullResult)
	p.client.expect(`{"method":"notifications/tasks","params":{"taskId":"t","status":"completed"}}`)
	p.expectAttempts(0)

	first := p.exchange(9, "tasks/get", poll, completed).Get("result")
	p.expectHash(first, "arguments_hash", `{"a":1}`)
	p.expectHash(first, "request_id_hash", `7`)
	p.equal("the server", p.identityIn(first), `2026-07-28 modern "2"`)
	p.equal("the second poll", p.exchange(10, "tasks/get", poll, completed).Get("result").Raw(), first.Raw())
	p.expectAttempts(1)

	p.handshake() // the tasks of revision 2025-11-25
	p.exchange(11, "tools/call", `"name":"read","task":{}`, `{"task":{"taskId":"old"}}`)
	p.expectHash(p.exchange(12, "tasks/result", `"taskId":"old"`, fullResult), "request_id_hash", `11`)
	p.expectAttempts(2)

	p.restart() // E2
	p.expectWithheld(p.exchange(1, "tasks/get", poll, completed).Get("result"))
	p.registry.Close()
	p.exchange(2, "tools/call", modernRead, handle)
	state := p.exchange(3, "tasks/get", poll, completed)
	p.equal("the status", state.Get("status").Text(), "completed")
	p.expectWithheld(state.Get("result"))
}
