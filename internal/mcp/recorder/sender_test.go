package recorder

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/trust"
)

// A crash is a guard that does nothing in the background, and dies when the test says.
type crash struct {
	*Recorder
	t        *testing.T
	registry *testregistry.Registry
	folder   string
}

func newCrash(t *testing.T, options testregistry.Options) *crash {
	t.Parallel()
	c := &crash{t: t, registry: testregistry.Start(t, options), folder: t.TempDir()}
	c.Recorder = recorderAt(c.registry, testregistry.NewSigner(t))
	must(0, c.Start(must(journal.Open(t.Context(), c.folder)), func(string) {}))
	c.stop()
	c.workers.Wait()
	t.Cleanup(func() { _, _ = c.session.Close(), c.journal.Close() })
	return c
}

func (c *crash) begin(age time.Duration) Call {
	return must(c.Begin(Call{Request: message(testRequest), StartedAt: time.Now().Add(-age)}))
}

// sign leaves a call as a guard does that dies before it hears from the registry.
func (c *crash) sign(call Call, result string) *acdp.Request {
	done := Completion{Result: parse(result), At: time.Now()}
	entry := call.ended(trail.OK, "", done.At)
	request := must(c.Recorder.sign(call, done, &entry))
	markLate(&entry, done, os.ErrDeadlineExceeded)
	must(c.session.Settle(entry))
	return request
}

func (c *crash) send(sender Sender) error {
	must(0, c.session.Interrupt())
	sender.Progress = func(int, time.Duration) {}
	return sender.Send(c.t.Context(), c.session)
}

func (c *crash) expect(records int64, lines ...string) {
	c.t.Helper()
	var got []string
	for entry, err := range c.journal.List(trail.Filter{}) {
		got = append(got, fmt.Sprint(must(entry.Outcome, err), " ", entry.Record != ""))
	}
	size := must(c.Client.Checkpoint(c.t.Context(), "localhost")).Size()
	if size != records || strings.Join(got, ", ") != strings.Join(lines, ", ") {
		c.t.Errorf("%d records and %q, want %d and %q", size, got, records, lines)
	}
}

func TestARecordIsNotSentAgainAfterItsKeyHasExpired(t *testing.T) {
	for name, variant := range map[string]struct{ isRetracted, isPlain bool }{
		"active": {}, "retracted": {isRetracted: true}, "retracted, without Kedge's endpoints": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrash(t, testregistry.Options{WrapHandler: func(next http.Handler) http.Handler {
				if variant.isPlain {
					next = plain(next)
				}
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					r.Header.Del("Idempotency-Key") // as if it had been forgotten
					next.ServeHTTP(w, r)
				})
			}})
			request := c.sign(c.begin(8*24*time.Hour), `{"content":[]}`)
			if id := must(publish(t.Context(), c.Client, request)); variant.isRetracted {
				must(c.Client.Retract(t.Context(), c.Signer, id, ""))
			}
			records := must(c.Client.Checkpoint(t.Context(), "localhost")).Size()

			stranger := must(client.New(client.Config{Registry: c.registry.URL}))
			must(0, c.send(Sender{Client: stranger}))
			c.expect(records, "ok false")
			must(0, c.send(c.sender()))
			c.expect(records, "ok true")
		})
	}
}

// plain hides what a registry has beyond the protocol.
func plain(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Get("status") == "any":
			w.WriteHeader(http.StatusBadRequest)
		case r.URL.Path == "/.well-known/acdp.json":
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			fmt.Fprint(w, strings.ReplaceAll(answer.Body.String(), `"kedge_`, `"other_`))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func TestWithoutTheKeyOnlyRecentSignedRecordsAreSent(t *testing.T) {
	c := newCrash(t, testregistry.Options{})
	c.sign(c.begin(13*time.Hour), `{"content":[]}`)
	request := c.sign(c.begin(time.Hour), `{"content":[]}`)
	must(publish(t.Context(), c.Client, request))
	c.begin(0)
	must(0, c.send(Sender{Client: must(client.New(client.Config{Registry: c.registry.URL}))}))
	c.expect(1, "interrupted false", "ok true", "ok false")
	must(0, c.send(c.sender()))
	c.expect(3, "interrupted true", "ok true", "ok true")
}

func TestAnOutcomeThatAPowerCutTookComesBackFromTheRegistry(t *testing.T) {
	c := newCrash(t, testregistry.Options{})
	call, done := c.begin(0), Completion{Result: parse(`{"content":[],"isError":true}`), At: time.Now()}
	entry := call.entry
	must(publish(t.Context(), c.Client, must(c.Recorder.sign(call, done, &entry))))
	must(0, c.send(c.sender()))
	c.expect(1, "tool-error true")
}

func TestAResultAfterItsCallWasRecordedGetsNoSecondRecord(t *testing.T) {
	c := newCrash(t, testregistry.Options{})
	call := c.begin(0)
	c.GiveUp(call, trail.Cancelled, "", time.Now())
	must(0, c.sender().Send(t.Context(), c.session))
	c.expect(0, "cancelled false")
	must(0, c.send(c.sender()))
	if link := c.Record(t.Context(), call, Completion{Result: parse(`{"content":[]}`)}); link.Err == nil {
		t.Errorf("it has the link %s", link.value)
	}
	c.expect(1, "cancelled true")
}

func TestARefusedRecordWaitsAndHoldsUpNoOther(t *testing.T) {
	var refusals atomic.Int32
	c := newCrash(t, testregistry.Options{WrapHandler: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/contexts" || refusals.Add(-1) < 0 {
				next.ServeHTTP(w, r)
				return
			}
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `{"error":{"code":"not_authorized","message":"no"}}`)
		})
	}})
	refusals.Store(1)
	done := Completion{Result: parse(`{"content":[]}`)}
	if link := c.record(t, Call{Request: message(testRequest)}, done); string(link.value) != `{"failed":true,"error":"not_authorized"}` {
		t.Errorf("the link is %s", link.value)
	}
	must(0, c.record(t, Call{Request: message(testRequest)}, done).Err)
	must(0, c.session.Flush())
	must(0, c.send(c.sender()))
	c.expect(1, "ok true", "ok false")
	must(0, c.send(Sender{Client: c.Client, Signer: c.Signer, Insist: true}))
	c.expect(2, "ok true", "ok true")
}

func TestALateRecordIsFoundAlthoughNobodyHeardOfItsArrival(t *testing.T) {
	c := newCrash(t, testregistry.Options{})
	request := c.sign(c.begin(0), `{"content":["x"]}`)
	call := trust.ToolCall{Result: parse(string(c.Failure("read", os.ErrClosed).Apply(parse(`{"content":["x"]}`))))}
	signers := []string{c.Signer.DID()}
	expect := func(want trust.Verdict, signers ...string) {
		t.Helper()
		if got := c.Client.VerifyToolResult(t.Context(), trust.Policy{Signers: signers}, call); got.Verdict() != want {
			t.Errorf("got %v, want %s", got.Err(), want)
		}
	}
	expect(trust.Undecided, signers...)
	call.Late = must(FindLate(c.journal, call, signers))
	expect(trust.Undecided, signers...)
	id := must(publish(t.Context(), c.Client, request))
	expect(trust.Yes, signers...)

	// The journal is only a lead.
	expect(trust.Undecided, "did:web:example.com")
	call.Late.Salt[0]++
	expect(trust.Undecided, signers...)
	call.Late.Salt[0]--
	must(c.Client.Retract(t.Context(), c.Signer, id, ""))
	expect(trust.No, signers...)
}

func TestAnEmbeddedResultLeavesTheJournalWithItsRecord(t *testing.T) {
	c := newCrash(t, testregistry.Options{})
	c.Embed = []string{AllTools}
	c.sign(c.begin(0), `{"content":["`+strings.Repeat("hunter2 ", 3000)+`"]}`)
	must(0, c.send(c.sender()))
	c.expect(1, "ok true")
	_, _ = c.session.Close(), c.journal.Close()
	for _, file := range must(os.ReadDir(c.folder)) {
		if bytes.Contains(must(os.ReadFile(filepath.Join(c.folder, file.Name()))), []byte("hunter2")) {
			t.Errorf("%s holds the result", file.Name())
		}
	}
}

func TestTheTrailHasRetractedCallsAndNoCopies(t *testing.T) {
	c := newCrash(t, testregistry.Options{})
	other := recorderAt(c.registry, testregistry.NewSigner(t))
	c.Visibility, other.Visibility, other.running = acdp.Public, acdp.Public, c.running
	copied := c.sign(c.begin(0), `{"content":[]}`)
	must(publish(t.Context(), c.Client, copied))
	must(c.Client.PublishWithKey(t.Context(), copied, "another key"))
	must(0, other.record(t, Call{Request: message(testRequest)}, Completion{Result: parse(`{"content":[],"isError":true}`)}).Err)
	c.registry.Publish(t, c.Signer, acdp.Draft{Title: "No call", Visibility: acdp.Public})

	// A record without labels, as any other proxy makes it.
	call := c.begin(0)
	unlabelled := c.registry.Publish(t, c.Signer, must(c.draft(call, Completion{Result: parse(`{"content":[]}`), At: time.Now()}, call.entry.Salt)))
	must(c.Client.Retract(t.Context(), c.Signer, unlabelled, ""))

	var got []string
	for call, err := range ReadTrail(t.Context(), c.Client, trail.Filter{Tool: "read"}, c.Signer.DID(), other.Signer.DID()) {
		must(0, must(call.Flaw, err))
		got = append(got, fmt.Sprint(call.Server, "/", call.Outcome, "/", trust.StandingOf(call.Record.Report)))
	}
	slices.Sort(got)
	if want := "[/ok/retracted notes/ok/active notes/tool-error/active]"; fmt.Sprint(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
