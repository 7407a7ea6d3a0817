package explorer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// A watchedStore counts the records that are read, and can spoil them.
type watchedStore struct {
	*store.Store
	records, bytes atomic.Int64
	spoil          atomic.Pointer[func(*store.Record)]
	searchFails    atomic.Bool
}

func newWatchedSite(t testing.TB) (*site, *watchedStore) {
	watched := new(watchedStore)
	return newSite(t, testregistry.Options{WrapStore: func(db *store.Store) registry.Store {
		watched.Store = db
		return watched
	}}), watched
}

func (w *watchedStore) see(record *store.Record) {
	w.records.Add(1)
	w.bytes.Add(int64(len(record.Body)))
	if spoil := w.spoil.Load(); spoil != nil {
		(*spoil)(record)
	}
}

func (w *watchedStore) ByID(ctx context.Context, id []byte) (*store.Record, error) {
	record, err := w.Store.ByID(ctx, id)
	if err == nil {
		w.see(record)
	}
	return record, err
}

func (w *watchedStore) BySeqs(ctx context.Context, seqs []int64, maxBytes int) ([]store.Record, error) {
	records, err := w.Store.BySeqs(ctx, seqs, maxBytes)
	for i := range records {
		w.see(&records[i])
	}
	return records, err
}

func (w *watchedStore) Find(ctx context.Context, q store.Query) (store.Found, error) {
	if w.searchFails.Load() {
		return store.Found{}, errors.New("the disk is on fire")
	}
	return w.Store.Find(ctx, q)
}

func TestARecordShowsItsChecksAndWhoseWordTheyAre(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	shared := fileAnchor("data")
	s.publish(acdp.Draft{Title: "Earlier look", Anchors: []acdp.Anchor{shared}})
	id := s.publish(acdp.Draft{Title: "Report", Anchors: []acdp.Anchor{shared, fileAnchor("own")}})

	page := s.open(recordPath(id)).says(s.signer.DID(), "Authentic and active").has(0, "#graph")
	page.first("#checks").says("Schema ok", "Content hash ok", "Signature ok", "Receipt ok", "Log inclusion ok leaf 1 of 2",
		"Status ok", "Key revocation ok")
	page.first("#verify").says("its own word", "kedge verify "+string(id))
	anchors := page.first("#anchors").all("li")
	anchors[0].says(shared.Hash, "Also in", "Earlier look").omits("Report")
	anchors[1].omits("Also in")
	if answer := s.Read(t, "", page.link("JSON")); answer.JSON.Get("body").Get("title").Text() != "Report" {
		t.Errorf("the JSON link gives %s", answer.Body)
	}
}

func TestTheChecksAreReallyRun(t *testing.T) {
	s, db := newWatchedSite(t)
	id := s.publish(acdp.Draft{Title: "Pay 100"})
	for want, spoil := range map[string]func(*store.Record){
		"Content hash failed": func(r *store.Record) { r.Body = bytes.Replace(r.Body, []byte("Pay 100"), []byte("Pay 900"), 1) },
		"Receipt failed": func(r *store.Record) {
			r.Body = bytes.Replace(r.Body, []byte(`"created_at":"20`), []byte(`"created_at":"19`), 1)
		},
		"Log inclusion failed": func(r *store.Record) { r.Seq++ }, // the proof is of the next leaf
	} {
		s.publish(acdp.Draft{Title: want})
		db.spoil.Store(&spoil)
		s.open(recordPath(id)).says("This record does not verify").omits("Authentic").first("#checks").says(want)
		db.spoil.Store(nil)
	}
}

func TestAFailingStoreIsNotAnEmptyAnswer(t *testing.T) {
	s, db := newWatchedSite(t)
	id := s.publish(acdp.Draft{Title: "Report", Anchors: fileAnchors(1)})
	db.searchFails.Store(true)
	for _, path := range []string{"/", recordPath(id), whoPath(fileAnchors(1)[0])} {
		if answer := s.Read(t, "", path); answer.Status != http.StatusInternalServerError || bytes.Contains(answer.Body, []byte("fire")) {
			t.Errorf("GET %s: %d %.200s", path, answer.Status, answer.Body)
		}
	}
}

func TestVersionsAndEvents(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	first := s.publish(acdp.Draft{Title: "Draft"})
	second := s.publish(acdp.Draft{Title: "Final", Supersedes: s.authentic(first), ExpiresAt: s.clock.Now().Add(24 * time.Hour)})
	verdict := s.open(recordPath(first)).first("#verdict").says("superseded")
	if target := verdict.link("version 2"); target != recordPath(second) {
		t.Errorf("the newest version is at %s", target)
	}
	s.event(s.signer, second, acdp.Retraction, "a wrong unit")
	s.open(recordPath(second)).omits("Authentic").first("#verdict").says("Retracted")
	s.event(s.Operator, second, acdp.Republication, "")
	steps := s.open(recordPath(second)).says("Authentic and active").first("#timeline").has(4, "li").all("li")
	for i, want := range []string{"republished by the registry", "retracted by its signer a wrong unit", "Version 2 this record", "Version 1 superseded Draft"} {
		steps[i].says(want)
	}
	s.clock.Advance(24 * time.Hour)
	s.open(recordPath(second)).first("#verdict").says("expired")
}

func TestARevokedKeyShowsEverywhere(t *testing.T) {
	for _, revoker := range []string{"producer", "registry"} {
		t.Run(revoker, func(t *testing.T) {
			s := newSite(t, testregistry.Options{})
			stolen, other := s.webSigners("agents.example")
			if revoker == "registry" {
				stolen, other = testregistry.NewSigner(t), s.Operator
			}
			before := s.publishAs(stolen, acdp.Draft{Title: "Before"})
			since := s.clock.Now().Add(time.Minute)
			after := s.publishAs(stolen, acdp.Draft{Title: "After", Anchors: fileAnchors(1)})
			child := s.publish(acdp.Draft{Title: "Child", DerivedFrom: []acdp.ID{after}, Anchors: fileAnchors(1)})
			s.open(recordPath(after)).says("Authentic and active")
			revocation := s.revoke(other, stolen, since)
			s.event(other, revocation, acdp.Retraction, "which does not undo it")

			page := s.open(recordPath(after)).says("Signed with a revoked key", "Key revocation failed").omits("Authentic")
			if target := page.link("The revocation"); target != recordPath(revocation) {
				t.Errorf("the revocation is at %s", target)
			}
			s.open(recordPath(before)).says("Authentic and active", "pre-compromise")
			s.open("/").says("After key revoked").omits("Before key revoked")
			s.open(recordPath(child)).first("#graph").says("After key revoked")
			s.open(whoPath(fileAnchors(1)[0])).says("1 signer has").first("#lapsed").says("After key revoked")
		})
	}
}

func TestAnUnreachableKeyIsUndecided(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	signer, _ := s.webSigners("agents.example")
	id := s.publishAs(signer, acdp.Draft{Title: "Report", Anchors: fileAnchors(1)})
	s.hosts.answers.Store(signer.DID(), errors.New("dial inner-proxy"))
	s.open(recordPath(id)).says("Undecided", "Signature undecided", "out of reach").omits("Authentic", "inner-proxy")
	s.open(whoPath(fileAnchors(1)[0])).first("#answer").says("Undecided")
}

func TestTheGraphHasBothDirectionsAndAList(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	derive := func(title string, parents ...acdp.ID) acdp.ID {
		return s.publish(acdp.Draft{Title: title, DerivedFrom: parents})
	}
	raw := derive("Raw", derive("Beyond"))
	clean := derive("Clean", raw)
	report := derive("Report", clean, absentID("other.example", 1), absentID("localhost", 2))
	derive("Digest", derive("Review", report, clean))

	graph := s.open(recordPath(report)).first("#graph").omits("Beyond").has(7, ".node").has(7, ".edge").has(1, ".aside")
	graph.first("svg").says("Raw", "Clean", "At other.example", "Hidden, or missing", "Review", "Digest").has(4, "a")
	list := graph.first("details").says("Clean from Raw", "Review from Report; Clean", "Digest from Review", "at another registry").has(4, "a")
	if target := list.link("Raw"); target != recordPath(raw) {
		t.Errorf("Raw is at %s", target)
	}
}

func TestWorkIsBounded(t *testing.T) {
	s, db := newWatchedSite(t)
	open := func(path string, maxRecords int64) element {
		t.Helper()
		db.records.Store(0)
		db.bytes.Store(0)
		page := s.open(path)
		if records, size := db.records.Load(), db.bytes.Load(); records > maxRecords || size > 21<<20 {
			t.Errorf("%s read %d records of %d bytes", path, records, size)
		}
		return page
	}

	versions := s.lineageOf(60)
	timeline := open(recordPath(versions[29]), 12).first("#timeline").says("Version 60", "25 versions not shown", "Version 29", "28 versions not shown")
	s.open(timeline.link("All public versions")).first(".cards").has(20, "li")

	parents := versions
	for len(parents) < 1000 {
		parents = append(parents, absentID("localhost", len(parents)))
	}
	wide := s.publish(acdp.Draft{Title: "Wide", DerivedFrom: parents})
	for i := range 30 {
		s.publish(acdp.Draft{Title: fmt.Sprint("Child ", i), DerivedFrom: []acdp.ID{wide}})
	}
	graph := open(recordPath(wide), 85).first("#graph").has(17, ".node").says("and more")
	graph.first(".relatives").has(1000, "li")
	s.open(graph.link("Not all uses")).says("Child 29")

	var heavy acdp.ID
	for i := range 3 {
		padding := acdp.DataRef{Location: "https://data.example/x", Format: strings.Repeat("\u200b", 300_000)}
		heavy = s.publish(acdp.Draft{Title: fmt.Sprint("Heavy ", i), Anchors: fileAnchors(100), DataRefs: []acdp.DataRef{padding}})
	}
	open(recordPath(heavy), 30).says("Authentic and active", "some were not looked up", "299,700 characters more").first("#anchors").has(100, "li")
}

func (s *site) lineageOf(length int) []acdp.ID {
	versions := []acdp.ID{s.publish(acdp.Draft{Title: "Daily stock count"})}
	for len(versions) < length {
		versions = append(versions, s.publish(acdp.Draft{Title: "Daily stock count", Supersedes: s.authentic(versions[len(versions)-1])}))
	}
	return versions
}

func BenchmarkPages(b *testing.B) {
	s := newSite(b, testregistry.Options{})
	versions := s.lineageOf(10_000)
	for range 5 {
		s.publish(acdp.Draft{Title: s.clock.Now().String(), Anchors: fileAnchors(100)})
	}
	for name, path := range map[string]string{
		"home":           "/?status=any",
		"record":         recordPath(s.publish(acdp.Draft{Title: "Report"})),
		"10000 versions": recordPath(versions[5000]),
		"1000 parents":   recordPath(s.publish(acdp.Draft{Title: "Wide", DerivedFrom: versions[:1000]})),
		"100 anchors":    recordPath(s.publish(acdp.Draft{Title: "Release", Anchors: fileAnchors(100)})),
		"who":            whoPath(fileAnchors(1)[0]),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if answer := s.Read(b, "", path); answer.Status != http.StatusOK {
					b.Fatal(answer.Status)
				}
			}
		})
	}
}
