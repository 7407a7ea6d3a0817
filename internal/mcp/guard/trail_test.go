package guard_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
	"github.com/kedge-acdp/kedge/trust"
)

// entries returns the journal, oldest first.
func (p *proxy) entries() (entries []journal.Entry) {
	p.t.Helper()
	for entry, err := range p.journal.List(trail.Filter{}) {
		if err != nil {
			p.t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	slices.Reverse(entries)
	return entries
}

func (p *proxy) expectOutcomes(want string) {
	p.t.Helper()
	var got []string
	for _, entry := range p.entries() {
		got = append(got, string(entry.Outcome))
	}
	p.equal("the outcomes", strings.Join(got, " "), want)
}

// expectPublished waits until the registry has each call once, as the journal has it.
func (p *proxy) expectPublished() {
	p.t.Helper()
	for deadline := time.Now().Add(patience); slices.ContainsFunc(p.entries(), func(e journal.Entry) bool { return e.Record == "" }); {
		if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
			p.t.Fatalf("not all published: %+v", p.entries())
		}
	}
	published := map[string]trail.Call{}
	for call, err := range recorder.ReadTrail(p.t.Context(), p.rec.Client, trail.Filter{Server: "notes"}, p.rec.Signer.DID()) {
		if err != nil || call.Flaw != nil {
			p.t.Fatal(err, call.Flaw)
		}
		published[call.ID] = call.Call
	}
	for _, entry := range p.entries() {
		if entry.Outcome == trail.Blocked {
			entry.Detail = ""
		}
		p.equal("the published call", fmt.Sprint(published[entry.ID]), fmt.Sprint(entry.Call))
	}
	if checkpoint, err := p.rec.Client.Checkpoint(p.t.Context(), "localhost"); err != nil || int(checkpoint.Size()) != len(p.entries()) {
		p.t.Errorf("not one record for each call: %v", err)
	}
}

func (p *proxy) cancel(id int) {
	p.server.expect(p.client.send(`{"method":"notifications/cancelled","params":{"requestId":%d}}`, id))
}

func TestEveryCallIsInTheTrail(t *testing.T) {
	p := newProxy(t, recorder.Recorder{}).handshake()
	p.read(`{"pin":"hunter2"}`, fullResult)
	p.read(`{}`, `{"content":[],"isError":true}`)
	p.read(`{}`, `{"resultType":"input_required"}`)
	p.read(`{}`, `{"structuredContent":{"account":9007199254740993}}`)
	p.read(`{"account":9007199254740993}`, fullResult)

	p.server.expect(p.call(2, "read"))
	p.expectOutcomes("ok tool-error incomplete ok ok running")
	p.client.expect(p.server.send(`{"id":2,"error":{"code":7,"message":"hunter2"}}`))

	p.call(3, "erase")
	p.client.expectError("3", "blocked")

	p.server.expect(p.call(4, "read"))
	p.cancel(4)
	p.expectOutcomes("ok tool-error incomplete ok ok rpc-error blocked cancelled")
	p.client.expect(p.server.send(`{"id":4,"error":{"code":-32800,"message":"cancelled"}}`))

	p.server.expect(p.call(5, "read"))
	p.cancel(5)
	p.server.send(`{"id":5,"result":%s}`, fullResult) // it ran all the same
	p.recordOf(p.client.nextValue().Get("result"))

	p.server.expect(p.call(6, "read"))
	p.server.send(`{"id":6,"result":{"content":[],"content":[]}}`)
	p.client.expectError("6", "refused")

	p.expectOutcomes("ok tool-error incomplete ok ok rpc-error blocked cancelled ok interrupted")
	p.expectPublished()
	entries := p.entries()
	if text := fmt.Sprintf("%+v", entries); strings.Contains(text, "hunter2") || strings.Contains(text, "9007199254740993") {
		t.Errorf("the journal quotes a call: %s", text)
	}
	if entries[4].ArgumentsHash != "" || entries[5].Version != "1" || entries[5].Definition != entries[0].Definition || !strings.Contains(entries[6].Detail, "does not list it") {
		t.Errorf("%+v", entries[4:7])
	}
}

func TestACallWithoutACanonicalFormIsInTheTrail(t *testing.T) {
	p := newProxy(t, recorder.Recorder{})
	p.exchange(1, "initialize", "", `{"serverInfo":{"name":"s","version":"1\ud83c"}}`)
	p.read(`{"half":"\ud83c"}`, fullResult)
	p.read(`{}`, `{"structuredContent":{"n":1e999}}`)
	p.expectOutcomes("ok ok")
	p.expectPublished()
}

func TestCallsThatWereHeldAreInTheTrail(t *testing.T) {
	p := newProxy(t, recorder.Recorder{}).handshake()
	p.call(1, "read")
	p.server.next() // the listing, which never ends
	p.call(2, "read")
	p.cancel(1)
	p.server.out.Close()
	_ = p.wait()
	p.expectOutcomes("cancelled interrupted")
	p.expectPublished()
}

func TestABlockedCallNamesTheDefinitionThatItWouldHaveRun(t *testing.T) {
	p := newProxy(t, recorder.Recorder{}).handshake()
	p.call(1, "read")
	p.server.list(poisoned)
	p.client.expectError("1", "blocked")
	p.expectPublished()
	p.equal("the definition", p.entries()[0].Definition, "sha256:"+pin(t, "", poisoned).Tools()[0].Hash)
}

func TestATaskThatFailsIsInTheTrail(t *testing.T) {
	p := newProxy(t, recorder.Recorder{})
	p.exchange(1, "tools/call", modernRead, `{"resultType":"task","taskId":"t"}`)
	p.exchange(2, "tasks/get", `"taskId":"t"`, `{"status":"working"}`)
	p.expectOutcomes("running")
	p.exchange(3, "tasks/get", `"taskId":"t"`, `{"status":"failed","error":{}}`)
	p.expectOutcomes("rpc-error")
}

func TestACallThatCannotBeWrittenIsNotForwarded(t *testing.T) {
	p := newProxy(t, recorder.Recorder{}).handshake()
	p.read(`{}`, fullResult)
	p.journal.Close()
	p.call(2, "read")
	p.client.expectError("2", "cannot be recorded")
	p.expectQuiet()
}

func (p *proxy) verifyLate(result canon.Value, request string) *trust.ToolResult {
	p.t.Helper()
	call, signers := trust.ToolCall{Result: result}, []string{p.rec.Signer.DID()}
	if request != "" {
		call.Request = parse(p.t, request)
	}
	var err error
	if call.Late, err = recorder.FindLate(p.journal, call, signers); err != nil {
		p.t.Fatal(err)
	}
	return p.rec.Client.VerifyToolResult(p.t.Context(), trust.Policy{Signers: signers}, call)
}

func TestOnlyOneResultWaitsForARegistryThatHangs(t *testing.T) {
	p := newProxy(t, recorder.Recorder{Timeout: 100 * time.Millisecond}).handshake()
	release := make(chan struct{})
	p.onPublish(func(w http.ResponseWriter, _ int, store func(http.ResponseWriter)) {
		<-release
		store(w)
	})
	first := p.read(`{"n":0}`, fullResult)
	p.rec.Timeout = time.Hour // so a result that waited would fail the test
	for n := range 40 {
		p.equal("a result", p.read(fmt.Sprintf(`{"n":%d}`, n+1), fullResult).Raw(), withLink([]byte(`{"failed":true}`)))
	}
	if verified := p.verifyLate(first, ""); verified.Verdict() != trust.Undecided {
		t.Errorf("before the record has arrived: %v", verified.Err())
	}

	close(release)
	p.expectPublished()
	const request = `{"id":1,"method":"tools/call","params":{"name":"read","arguments":{"n":%d}}}`
	if verified := p.verifyLate(first, fmt.Sprintf(request, 0)); verified.Err() != nil || verified.Record.ID() != p.entries()[0].Record {
		t.Errorf("after it has arrived: %v", verified.Err())
	} else {
		p.recordOf(parse(t, withLink(verified.Link.Raw())))
	}
	for what, verified := range map[string]*trust.ToolResult{
		"other arguments": p.verifyLate(first, fmt.Sprintf(request, 99)),
		"another result":  p.verifyLate(parse(t, strings.Replace(string(first.Raw()), `"42"`, `"43"`, 1)), ""),
	} {
		if verified.Verdict() != trust.Undecided {
			t.Errorf("%s: %v", what, verified.Err())
		}
	}
	for deadline := time.Now().Add(patience); linkOf(p.read(`{}`, fullResult)).Get("failed").Bool(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("results never get links again")
		}
	}
}
