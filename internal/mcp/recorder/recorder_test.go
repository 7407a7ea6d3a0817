package recorder

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/format/toolresult"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
	"github.com/kedge-acdp/kedge/trust"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) canon.Value { return must(canon.Parse([]byte(text))) }

func canonical(text []byte) string { return string(must(canon.Canonicalize(text, canon.RFC8785))) }

func TestMCP001KnownAnswers(t *testing.T) {
	// The fixture may predate the schema's host and the link's key. Each of the two
	// forms has its own published content hash.
	const finalHash = "sha256:4aed49d224d126b7b941c8505a7f2019aa3c77a044cb1cf7a8d2159457217b7e"
	fixture := vectors.Read(t, "acdp", "schemas", "conformance", "mcp-001-tool-result-golden.json")
	vector := must(canon.Parse(bytes.ReplaceAll(fixture, []byte("io.acdp/provenance"), []byte(provenance.LinkKey)))).Get("vectors").Index(0)
	inputs, content, expected := vector.Get("inputs"), vector.Get("producer_content"), vector.Get("expected")
	record := content.Get("metadata")

	command := []string{inputs.Get("endpoint").Get("command").Text()}
	for _, arg := range inputs.Get("endpoint").Get("args").Elements() {
		command = append(command, arg.Text())
	}
	recorder := &Recorder{Endpoint: must(NewEndpoint(mcp.Target{Command: command}, nil)), Visibility: acdp.Private}
	request := must(mcp.NewFrame(map[string]any{
		"id": inputs.Get("request_id"), "method": "tools/call",
		"params": map[string]any{"name": record.Get("tool"), "arguments": inputs.Get("arguments")},
	}))
	at := func(member string) time.Time { return must(time.Parse(time.RFC3339, record.Get(member).Text())) }
	result, salt := inputs.Get("call_tool_result"), must(base64.RawURLEncoding.DecodeString(inputs.Get("salt").Text()))
	draft := must(recorder.draft(Call{Request: request.Messages[0], StartedAt: at("started_at")},
		Completion{result, at("completed_at"), record.Get("mcp_protocol_version").Text(), record.Get("server")}, salt))
	signer := must(did.NewSigner(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))

	final := must(draft.Sign(signer))
	draft.SchemaURI = content.Get("schema_uri").Text()
	signed := must(draft.Sign(signer))
	link := provenance.EncodeLink(acdp.ID(vector.Get("registry_assigned").Get("ctx_id").Text()), signed.ContentHash(), salt)
	for _, pair := range [][2]string{
		{final.ContentHash(), finalHash},
		{canonical(signed.JSON()), canonical(expected.Get("publish_request_body").Raw())},
		{idempotencyKey(signed), expected.Get("idempotency_key").Text()},
		{canonical(Link{value: link}.Apply(result)), canonical(expected.Get("returned_result").Raw())},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got  %s\nwant %s", pair[0], pair[1])
		}
	}
}

const testRequest = `{"id":1,"method":"tools/call","params":{"name":"read","arguments":{"a":1}}}`

func newRecorder(t *testing.T) (*Recorder, *testregistry.Registry) {
	registry := testregistry.Start(t, testregistry.Options{})
	recorder := recorderAt(registry, testregistry.NewSigner(t))
	must(0, recorder.Start(openJournal(t), func(string) {}))
	t.Cleanup(func() { must(0, recorder.Stop()) })
	return recorder, registry
}

func recorderAt(registry *testregistry.Registry, signer *did.Signer) *Recorder {
	return &Recorder{
		Signer: signer, Client: must(client.New(client.Config{Registry: registry.URL, Login: client.As(signer)})), Registry: registry.URL,
		Server: "notes", Endpoint: must(NewEndpoint(mcp.Target{URL: "https://example.com"}, nil)), Timeout: time.Minute,
	}
}

func openJournal(t *testing.T) *journal.Journal {
	j := must(journal.Open(t.Context(), t.TempDir()))
	t.Cleanup(func() { must(0, j.Close()) })
	return j
}

// record takes a call from its beginning to its result.
func (r *Recorder) record(t *testing.T, call Call, done Completion) Link {
	call.StartedAt = time.Now()
	return r.Record(t.Context(), must(r.Begin(call)), done)
}

func message(text string) mcp.Message { return must(mcp.ParseMessage(parse(text))) }

func TestTheHoldersChecks(t *testing.T) {
	recorder, registry := newRecorder(t)
	call, done := Call{Request: message(testRequest)}, Completion{Result: parse(`{"content":["x"]}`)}
	result := string(recorder.record(t, call, done).Apply(done.Result))
	link := parse(result).Get("_meta").Get(provenance.LinkKey)
	salt, trusted := link.Get("salt").Text(), []string{recorder.Signer.DID()}
	edited := func(from, to string) holding {
		return holding{Result: parse(strings.Replace(result, from, to, 1)), Signers: trusted}
	}
	withRequest := func(from, to string) holding {
		return holding{Result: parse(result), Signers: trusted, Request: parse(strings.Replace(testRequest, from, to, 1))}
	}
	// republished signs the same record again after a change to its draft.
	republished := func(change func(*acdp.Draft)) holding {
		draft := must(recorder.draft(call, done, must(base64.RawURLEncoding.DecodeString(salt))))
		change(&draft)
		request := must(draft.Sign(recorder.Signer))
		id := must(recorder.Client.Publish(t.Context(), request)).ID
		return edited(string(link.Raw()), strings.NewReplacer(link.Get("ctx_id").Text(), string(id), link.Get("content_hash").Text(), request.ContentHash()).Replace(string(link.Raw())))
	}
	for name, c := range map[string]struct {
		held holding
		want trust.Step
	}{
		"as it was":        {withRequest("", ""), ""},
		"other _meta":      {edited(`"_meta":{`, `"extra":1,"_meta":{"a":1,`), ""},
		"no link":          {edited(provenance.LinkKey, "other"), trust.StepLink},
		"open link":        {edited(`"registry"`, `"x":1,"registry"`), trust.StepLink},
		"other registry":   {edited(`"localhost"`, `"example.com"`), trust.StepLink},
		"other hash":       {edited(link.Get("content_hash").Text(), "sha256:"+strings.Repeat("0", 64)), trust.StepRecord},
		"other signer":     {holding{Result: parse(result), Signers: []string{"did:web:example.com"}}, trust.StepSigner},
		"other type":       {republished(func(d *acdp.Draft) { d.Type = "analysis" }), trust.StepRecord},
		"open record":      {republished(func(d *acdp.Draft) { d.Metadata.(map[string]any)["x"] = 1 }), trust.StepRecord},
		"is_error differs": {republished(func(d *acdp.Draft) { d.Metadata.(map[string]any)["is_error"] = true }), trust.StepResult},
		"no salt":          {edited(`,"salt":"`+salt+`"`, ""), trust.StepSalt},
		"padded salt":      {edited(salt, salt+"="), trust.StepSalt},
		"trailing bits":    {edited(salt, salt[:42]+string(salt[42]+1)), trust.StepSalt},
		"isError added":    {edited(`"content"`, `"isError":false,"content"`), trust.StepResult},
		"other tool":       {holding{Result: parse(result), Signers: trusted, Tool: "write"}, trust.StepResult},
		"other arguments":  {withRequest(`"a":1`, `"a":2`), trust.StepRequest},
		"other id":         {withRequest(`"id":1`, `"id":"1"`), trust.StepRequest},
	} {
		if got := c.held.verify(t, recorder); got.FailedStep != c.want || got.Verdict() != map[bool]trust.Verdict{true: trust.Yes, false: trust.No}[c.want == ""] {
			t.Errorf("%s: got %v, want step %q", name, got.Err(), c.want)
		}
	}

	registry.Close()
	if got := edited("", "").verify(t, recorder); got.Verdict() != trust.Undecided {
		t.Errorf("without the registry: %v", got.Err())
	}
}

// A holding is what the holder of a result has, and whom they trust.
type holding struct {
	Result, Request canon.Value
	Tool            string
	Signers         []string
}

func (h holding) verify(t *testing.T, r *Recorder) *trust.ToolResult {
	return r.Client.VerifyToolResult(t.Context(), trust.Policy{Signers: h.Signers}, trust.ToolCall{Result: h.Result, Tool: h.Tool, Request: h.Request})
}

func TestLongNames(t *testing.T) {
	recorder, _ := newRecorder(t)
	long := strings.Repeat("🌍", 256)
	done := Completion{Result: parse(`{"content":[]}`), Revision: long, ServerInfo: parse(`{"name":"` + long + `x","version":"` + long + `"}`)}
	record := func(tool string) Link {
		return recorder.record(t, Call{Request: message(strings.Replace(testRequest, "read", tool, 1))}, done)
	}
	held := holding{Result: must(canon.Parse(record(long).Apply(done.Result))), Signers: []string{recorder.Signer.DID()}, Tool: long}
	if err := held.verify(t, recorder).Err(); err != nil {
		t.Errorf("a server's long names are cut, so: %v", err)
	}
	if link := record(long + "x"); string(link.value) != `{"failed":true}` {
		t.Errorf("a tool's name is never cut, but: %s", link.value)
	}
}

func TestFindResult(t *testing.T) {
	const result = `{"content":[]}`
	for document, found := range map[string]bool{
		result: true, `{"id":1,"result":` + result + `}`: true, `{"result":{"status":"completed","result":` + result + `}}`: true,
		`{"id":1,"error":{}}`: false, `{"content":[],"Content":["other"]}`: false, `{"content":[],"result":{"content":["other"]}}`: false,
	} {
		if got, err := toolresult.Find(parse(document)); (err == nil) != found || found && string(got.Raw()) != result {
			t.Errorf("%s: got %s, %v", document, got.Raw(), err)
		}
	}
}
