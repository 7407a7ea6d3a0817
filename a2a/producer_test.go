package a2a_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/kedge-acdp/kedge/a2a"
	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/a2aartifact"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/trust"
)

var plain a2a.Config

func hash(text string) string { return acdp.FormatHash(sha256.Sum256([]byte(text))) }

func Test001HashesAreOfTheSaltAndTheCanonicalValue(t *testing.T) {
	w := newWorld(t, plain, nil)
	task, _ := w.send(ask(), say(0, "06:12 <high>"), chunk(more|last, tides(sdk.NewDataPart(map[string]any{"m": 4.5, "at": "Brest"}), sdk.NewRawPart([]byte{0xfb, 0xff}))), done)
	signed := w.recordOf(task)
	salt := string(must(base64.RawURLEncoding.DecodeString(link(task.Artifacts[0])["salt"].(string))))
	for member, text := range map[string]string{
		"parts_hash":       `[{"text":"06:12 <high>"},{"data":{"at":"Brest","m":4.5}},{"raw":"+/8="}]`, // 008 D too
		"artifact_id_hash": `"tides"`, "task_id_hash": `"` + string(task.ID) + `"`, "context_id_hash": `"` + task.ContextID + `"`,
	} {
		w.equal(a2aartifact.RecordIn(signed).Get(member).Text(), hash(salt+text))
	}
	w.equal(signed.Title(), "Tide table")
}

// refuse answers the publishes with these numbers, or else all, with an error.
func refuse(status int, code string, numbers ...int32) front {
	var count atomic.Int32
	return func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		if number := count.Add(1); len(numbers) > 0 && !slices.Contains(numbers, number) {
			registry.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/acdp+json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":{"code":%q,"message":"no"}}`, code)
	}
}

func Test002Assembly(t *testing.T) {
	scenario(t, "A,G one body, and snapshots agree", plain, nil, func(w *world) {
		task, chunks := w.send(ask(), say(0, "a"), say(more|last, "b"), done)
		w.equal([]any{w.activeRecords(), w.recordOf(task).Version(), link(chunks[0].Artifact) == nil}, []any{1, int64(1), true})
		w.equal(link(chunks[1].Artifact), link(task.Artifacts[0]))
		chunks[1].Artifact.Parts = slices.Concat(chunks[0].Artifact.Parts, chunks[1].Artifact.Parts)
		w.fails(w.verify(a2a.Held{Artifact: chunks[1].Artifact}), trust.Yes, "")
	})
	scenario(t, "B completion by the task's end", plain, nil, func(w *world) {
		crash := func(*a2asrv.ExecutorContext) sdk.Event { return nil }
		onlySnapshot := func(r *a2asrv.ExecutorContext) sdk.Event {
			return &sdk.Task{ID: r.TaskID, ContextID: r.ContextID, Status: sdk.TaskStatus{State: sdk.TaskStateCompleted}, Artifacts: []*sdk.Artifact{tides(sdk.NewTextPart("b"))}}
		}
		for i, end := range []step{done, enter(sdk.TaskStateFailed), enter(sdk.TaskStateCanceled), enter(sdk.TaskStateRejected), crash, onlySnapshot} {
			task, chunks := w.send(ask(), say(0, "a"), end)
			w.recordOf(task)
			w.equal([]any{w.activeRecords(), len(chunks), link(chunks[0].Artifact) == nil, task.Status.State.Terminal()}, []any{i + 1, 1, true, true})
		}
	})
	scenario(t, "B a pause completes nothing, and a cancellation does", plain, nil, func(w *world) {
		task, _ := w.send(ask(), say(0, "a"), enter(sdk.TaskStateAuthRequired), pause)
		w.equal(w.activeRecords(), 0)
		w.recordOf(must(w.remote.CancelTask(w.Context(), &sdk.CancelTaskRequest{ID: task.ID})))
	})
	for name, again := range map[string][][]step{
		"C replaced":                    {{say(last, "b"), done}},
		"D extended":                    {{say(more|last, "b"), done}},
		"C replaced across two pauses":  {{say(0, "b"), pause}, {say(more|last, "c"), done}},
		"D extended, paused, then over": {{say(more, "b"), pause}, {done}},
	} {
		scenario(t, name, plain, nil, func(w *world) {
			first, _ := w.send(ask(), say(last, "a"), pause)
			old, task := w.recordOf(first), first
			for _, script := range again {
				task, _ = w.send(reply(task), script...)
			}
			w.equal([]any{w.recordOf(task).Supersedes(), w.activeRecords()}, []any{old.ID(), 1})
			w.equal(link(task.Artifacts[0])["salt"] == link(first.Artifacts[0])["salt"], false)
			replaced := w.verify(a2a.Held{Artifact: first.Artifacts[0]}) // 004 H
			w.fails(replaced, trust.No, trust.StepStatus)
			w.equal(replaced.Record.Status(), acdp.Superseded)
			feed := must(w.registry.Client(w, w.customer).Changes(w.Context(), "localhost", acdp.ChangeQuery{})).Changes
			w.equal([]any{len(feed), feed[0].Kind(), feed[0].Record.ID}, []any{1, "superseded", old.ID()})
		})
	}
	scenario(t, "G an untouched artifact keeps its record", plain, nil, func(w *world) {
		first, _ := w.send(ask(), say(last, "a"), pause)
		task, _ := w.send(reply(first), done)
		w.equal(w.recordOf(task).ID(), w.recordOf(first).ID())
	})
	scenario(t, "E the first publish failed", plain, refuse(403, "not_authorized", 1), func(w *world) {
		task, _ := w.send(ask(), say(last, "a"), say(last, "b"), done)
		w.equal(w.recordOf(task).Version(), int64(1))
	})
	scenario(t, "E a supersession is refused", plain, refuse(409, "superseded_target", 2), func(w *world) {
		task, _ := w.send(ask(), say(last, "a"), say(last, "b"), pause)
		w.equal(link(task.Artifacts[0]), map[string]any{"failed": true, "error": "superseded_target"})
		task, _ = w.send(reply(task), say(last, "c"), done)
		w.equal(w.recordOf(task).Version(), int64(2))
	})
	scenario(t, "F continuation, and 005 F", plain, nil, func(w *world) {
		earlier, input := w.produce(tides(sdk.NewTextPart("a"))), w.input("Gauge")
		message := ask(input)
		message.ReferenceTasks = []sdk.TaskID{earlier.ID}
		task, _ := w.send(message, say(last, "b"), done)
		w.equal([]any{w.recordOf(task).DerivedFrom(), w.recordOf(task).Version()}, []any{[]acdp.ID{w.recordOf(earlier).ID(), input}, int64(1)})
	})
	relaying := a2a.Config{Prepare: func(context.Context, *a2a.Statement) error { return a2a.ErrRelayed }}
	scenario(t, "H relayed without a link", relaying, nil, func(w *world) {
		w.equal([]any{w.produce(tides(sdk.NewTextPart("a"))).Artifacts[0], w.activeRecords()}, []any{tides(sdk.NewTextPart("a")), 0})
	})
	scenario(t, "H relayed with a link", plain, nil, func(w *world) {
		theirs := newWorld(w.T, plain, nil).produce(tides(sdk.NewTextPart("a"))).Artifacts[0]
		w.equal([]any{w.produce(theirs).Artifacts[0], w.activeRecords()}, []any{theirs, 0})
	})
	scenario(t, "a label that holders would differ on is not recorded", plain, nil, func(w *world) {
		task, _ := w.send(ask(), say(0, "a"), chunk(more|last, &sdk.Artifact{ID: "tides", Name: "Final", Parts: sdk.ContentParts{sdk.NewTextPart("b")}}), done)
		w.recordOf(task)
		w.equal(w.verify(a2a.Held{Artifact: task.Artifacts[0]}).Unsigned, []string{"name"})
	})
}

func (w *world) input(title string) acdp.ID {
	return w.registry.Publish(w, w.customer, acdp.Draft{Title: title, Visibility: acdp.Public})
}

const inputsKey = "io.agentcontextdistributionprotocol/inputs"

func Test005Inputs(t *testing.T) {
	scenario(t, "A,B order, and only what is verified", plain, nil, func(w *world) {
		x, y, retracted := w.input("X"), w.input("Y"), w.input("Wrong")
		must(w.registry.Client(w, w.customer).Retract(w.Context(), w.customer, retracted, ""))
		task, _ := w.send(ask(y, "acdp://localhost/00000000-0000-4000-8000-000000000000", retracted), pause)
		task, _ = w.send(reply(task, x, y), say(last, "a"), done)
		w.equal(w.recordOf(task).DerivedFrom(), []acdp.ID{y, x})
	})
	scenario(t, "B only what is used", prepare(func(s *a2a.Statement) { s.Draft.DerivedFrom = s.Draft.DerivedFrom[1:] }), nil, func(w *world) {
		used := w.input("Used")
		task, _ := w.send(ask(w.input("Unused"), used), say(last, "a"), done)
		w.equal(w.recordOf(task).DerivedFrom(), []acdp.ID{used})
	})
	scenario(t, "C,E what is no citation", plain, nil, func(w *world) {
		x := string(w.input("X"))
		for _, metadata := range []map[string]any{
			{inputsKey: map[string]any{"inputs": []any{x}}}, {inputsKey: []any{}}, {inputsKey: []any{x, "no id"}},
			{inputsKey: slices.Repeat([]any{x}, 1001)}, {provenance.LinkKey: []any{x}},
		} {
			message := sdk.NewMessage(sdk.MessageRoleUser, sdk.NewTextPart(x), sdk.NewDataPart([]any{x}))
			message.Metadata = metadata
			task, _ := w.send(message, say(last, x), done)
			w.equal(len(w.recordOf(task).DerivedFrom()), 0)
		}
	})
	scenario(t, "D the cap", plain, nil, func(w *world) {
		inputs, c := make([]acdp.ID, 1001), w.registry.Client(w, w.customer)
		var group sync.WaitGroup
		for start := range 32 {
			group.Go(func() {
				for i := start; i < len(inputs); i += 32 {
					inputs[i] = must(c.Publish(w.Context(), must(acdp.Draft{Title: fmt.Sprint(i), Visibility: acdp.Public}.Sign(w.customer)))).ID
				}
			})
		}
		group.Wait()
		task, _ := w.send(ask(inputs[:600]...), pause)
		task, _ = w.send(reply(task, inputs[600:]...), say(last, "a"), done)
		w.equal(w.recordOf(task).DerivedFrom(), inputs[:1000])
	})
}

// The client has activated no extension.
func Test006OnlyTheLinkIsAdded(t *testing.T) {
	w := newWorld(t, plain, nil)
	made := tides(sdk.NewTextPart("a"))
	made.Description, made.Metadata = strings.Repeat("é", 1100), map[string]any{"port": "Brest"}
	task, chunks := w.send(ask(), chunk(last, made), done)
	w.recordOf(task)
	for _, received := range []*sdk.Artifact{task.Artifacts[0], chunks[0].Artifact} {
		w.equal(len(link(received)), 4)
		delete(received.Metadata, provenance.LinkKey)
		w.equal(received, made)
	}
}

func Test007Failure(t *testing.T) {
	failsOpen := func(want map[string]any) func(*world) {
		return func(w *world) {
			task := w.produce(tides(sdk.NewTextPart("a")))
			w.equal([]any{task.Status.State, task.Artifacts[0].Parts[0].Text(), link(task.Artifacts[0])}, []any{sdk.TaskStateCompleted, "a", want})
			w.fails(w.verify(a2a.Held{Artifact: task.Artifacts[0]}), trust.Undecided, trust.StepLink) // 004 I
		}
	}
	scenario(t, "A the registry's error", plain, refuse(429, "rate_limited"), failsOpen(map[string]any{"failed": true, "error": "rate_limited"}))
	hangUp := func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }
	scenario(t, "B unreachable", plain, hangUp, failsOpen(map[string]any{"failed": true}))
	stall := func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	scenario(t, "B too slow", a2a.Config{Timeout: 100 * time.Millisecond}, stall, failsOpen(map[string]any{"failed": true}))

	scenario(t, "C fail-closed", a2a.Config{FailClosed: true}, refuse(403, "not_authorized", 1, 2), func(w *world) {
		for _, script := range [][]step{{say(0, "a"), say(more|last, "b"), done}, {say(0, "a"), done}, {say(0, "a"), pause}} {
			task, chunks := w.send(ask(), script...)
			w.equal([]any{task.Status.State, len(task.Artifacts), len(chunks)}, []any{sdk.TaskStateFailed, 0, 0})
		}
		task, chunks := w.send(ask(), say(0, "a"), say(more|last, "b"), done)
		w.recordOf(task)
		w.equal([]any{len(chunks), len(task.Artifacts[0].Parts), chunks[0].Artifact}, []any{1, 2, task.Artifacts[0]})
	})

	sent := make(chan [2]string, 10)
	loseFirstAnswer := func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		body := must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		if sent <- [2]string{r.Header.Get("Idempotency-Key"), string(body)}; len(sent) == 1 {
			registry.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		registry.ServeHTTP(w, r)
	}
	scenario(t, "D a retry", plain, loseFirstAnswer, func(w *world) {
		record, first := w.recordOf(w.produce(tides(sdk.NewTextPart("a")))), <-sent
		w.equal([]any{first[0], <-sent, w.activeRecords()}, []any{"acdp-a2a-" + record.ContentHash()[len("sha256:"):], first, 1})
	})

	arrived, release := make(chan struct{}), make(chan struct{})
	wait := func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		close(arrived)
		<-release
		registry.ServeHTTP(w, r)
	}
	scenario(t, "E the last chunk waits", plain, wait, func(w *world) {
		task, _ := w.send(ask(), say(0, "a"), pause)
		go func() {
			defer close(release)
			<-arrived
			w.equal(len(must(w.remote.GetTask(w.Context(), &sdk.GetTaskRequest{ID: task.ID})).Artifacts[0].Parts), 1)
		}()
		final, _ := w.send(reply(task), say(more|last, "b"), done)
		w.recordOf(final)
	})
}

func Test008WhatARecordDiscloses(t *testing.T) {
	scenario(t, "A,B by default nothing", prepare(func(s *a2a.Statement) { s.HideLabels = true }), nil, func(w *world) {
		task := w.produce(tides(sdk.NewTextPart("spring flood"), sdk.NewFileURLPart("https://files.example/chart", "")))
		for _, secret := range []string{"spring flood", "files.example", "Tide table", string(task.ID), link(task.Artifacts[0])["salt"].(string)} {
			w.equal(bytes.Contains(w.recordOf(task).JSON(), []byte(secret)), false)
		}
	})
	const chart, signedChart = "https://files.example/chart.png", "https://files.example/chart.png?token=t"
	files := map[sdk.URL]a2a.File{chart: {Hash: hash("png"), Size: 3}, signedChart: {}}
	scenario(t, "B,C embedding and url parts", prepare(func(s *a2a.Statement) { s.Embed, s.Files = true, files }), nil, func(w *world) {
		record := w.recordOf(w.produce(tides(sdk.NewFileURLPart(chart, "image/png"))))
		const parts = `[{"mediaType":"image/png","url":"` + chart + `"}]`
		w.equal(string(record.Body().Get("data_refs").Raw()), `[{"embedded":{"content":`+parts+`,"encoding":"json"},"format":"json","type":"primary_result"},`+
			`{"content_hash":"`+hash("png")+`","format":"image/png","location":"`+chart+`","size_bytes":3,"type":"primary_result"}]`)
		w.equal(a2aartifact.RecordIn(record).Get("parts_hash").Text(), hash(parts))
		for _, part := range []*sdk.Part{sdk.NewFileURLPart(signedChart, ""), sdk.NewTextPart(strings.Repeat("a", 70_000))} {
			record := w.recordOf(w.produce(tides(part)))
			w.equal([]any{len(record.DataRefs()), a2aartifact.RecordIn(record).Get("salted").Bool()}, []any{0, true})
		}
	})
	store := func(context.Context, []byte) (string, error) { return "https://files.example/parts", nil }
	scenario(t, "B parts past the cap", prepare(func(s *a2a.Statement) { s.Embed, s.Store = true, store }), nil, func(w *world) {
		text := strings.Repeat("a", 70_000)
		ref := w.recordOf(w.produce(tides(sdk.NewTextPart(text)))).DataRefs()[0]
		w.equal([]string{ref.Location, ref.Hash}, []string{"https://files.example/parts", hash(`[{"text":"` + text + `"}]`)})
	})
	anchors := []acdp.Anchor{{Scheme: "a2a.artifact", Hash: hash("any")}}
	own := prepare(func(s *a2a.Statement) { s.Draft.Anchors, s.Draft.Metadata = anchors, map[string]any{"port": "Brest"} })
	scenario(t, "E,F the agent's own members", own, nil, func(w *world) {
		record := w.recordOf(w.produce(tides(sdk.NewTextPart("a"))))
		w.equal([]any{record.HasAnchor("a2a.artifact", hash("any")), record.Metadata().Get("port").Text()}, []any{true, "Brest"})
	})
	for name, change := range map[string]func(*a2a.Statement){
		"E an anchor in public": func(s *a2a.Statement) {
			s.Draft.Anchors, s.Draft.Visibility, s.Draft.Audience = anchors, acdp.Public, nil
		},
		"F a reserved type":   func(s *a2a.Statement) { s.Draft.Type = "acdp:mcp-tool-result" },
		"F a reserved member": func(s *a2a.Statement) { s.Draft.Metadata = map[string]any{"acdp:a2a": 1} },
	} {
		scenario(t, name, prepare(change), nil, func(w *world) {
			w.equal([]any{link(w.produce(tides(sdk.NewTextPart("a"))).Artifacts[0]), w.activeRecords()}, []any{map[string]any{"failed": true}, 0})
		})
	}
	scenario(t, "a number that would lose digits is not signed", plain, nil, func(w *world) {
		w.equal(link(w.produce(tides(sdk.NewDataPart(int64(9007199254740993)))).Artifacts[0]), map[string]any{"failed": true})
	})
}
