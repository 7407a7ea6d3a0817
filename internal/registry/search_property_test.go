package registry_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// A world is a registry beside a plain list of what was published to it.
type world struct {
	node
	random  *rand.Rand
	clock   *testregistry.Clock
	agents  []*did.Signer
	groups  map[string][]string
	records []*modelRecord
	changes []modelChange
}

type modelRecord struct {
	acdp.Draft
	id                              acdp.ID
	agent                           *did.Signer
	version                         int
	createdAt                       time.Time
	contentHash                     string
	lineage                         acdp.LineageID
	superseded, retracted, withheld bool
}

var (
	epoch      = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	vocabulary = []string{"alpha", "Beta", "GAMMA", "delta", "and", "alert"}
	types      = []string{acdp.TypeAnalysis, acdp.TypeAlert, "acme:delta"}
	schemes    = []string{"kedge.file", "kedge.json"}
	schemas    = []string{"https://a.example/s", "https://a.example/s/"}
)

func pick[T any](w *world, from ...T) T { return from[w.random.IntN(len(from))] }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) someWords(most int) []string {
	var words []string
	for _, i := range w.random.Perm(len(vocabulary))[:w.random.IntN(most+1)] {
		words = append(words, vocabulary[i])
	}
	return words
}

func (w *world) someTime() time.Time {
	return epoch.Add(time.Duration(w.random.IntN(25)) * 10 * time.Minute)
}

func (w *world) someDraft() acdp.Draft {
	draft := acdp.Draft{
		Title: pick(w, vocabulary...), Summary: strings.Join(w.someWords(1), " "), Description: strings.Join(w.someWords(2), ", "),
		Type: pick(w, types...), Domain: pick(w, "", "alpha", "Beta"), Tags: w.someWords(2), SchemaURI: pick(w, "", schemas[0], schemas[1]),
		Visibility: pick(w, acdp.Public, acdp.Public, acdp.Restricted, acdp.Private),
	}
	if draft.Visibility == acdp.Restricted || draft.Visibility == acdp.Private && w.oneIn(2) {
		draft.Audience = []string{pick(w, pick(w, w.agents...).DID(), team)}
	}
	for _, file := range w.someWords(3) {
		draft.Anchors = append(draft.Anchors, acdp.Anchor{Scheme: pick(w, schemes...), Hash: digest(file)})
	}
	if len(w.records) > 2 && w.oneIn(2) {
		draft.DerivedFrom = []acdp.ID{pick(w, w.records[:3]...).id}
	}
	if w.oneIn(3) {
		draft.ExpiresAt = w.someTime()
	}
	if start := w.someTime(); w.oneIn(2) {
		draft.DataPeriod = acdp.Period{Start: start, End: start.Add(time.Hour)}
	}
	return draft
}

func (w *world) publish(record *modelRecord, draft acdp.Draft) {
	request := signed(record.agent, draft)
	record.id, record.contentHash = w.copyOf(request), contentHashOf(request)
	record.lineage, w.records = cmp.Or(record.lineage, record.id.Lineage()), append(w.records, record)
}

func (w *world) publishOne() {
	record := &modelRecord{Draft: w.someDraft(), agent: pick(w, w.agents...), version: 1, createdAt: w.clock.Now()}
	draft := record.Draft
	if len(w.records) > 0 && w.oneIn(4) {
		if previous := pick(w, w.records...); !previous.superseded {
			previous.superseded, record.agent, record.version = true, previous.agent, previous.version+1
			draft = withMembers(draft, object{"supersedes": string(previous.id), "version": record.version})
			record.lineage, w.changes = previous.lineage, append(w.changes, modelChange{"superseded", previous, record})
		}
	}
	w.publish(record, draft)
	if other := pick(w, w.records...); w.oneIn(10) {
		expect(w.t, w.order(w.Operator, other.id), 200, "")
		other.withheld = true
	} else if !other.withheld && w.oneIn(5) {
		kind := map[bool]acdp.EventType{false: acdp.Retraction, true: acdp.Republication}[other.retracted]
		expect(w.t, w.act(other.agent, other.id, kind), 200, "")
		other.retracted, w.changes = !other.retracted, append(w.changes, modelChange{string(kind), other, other})
	}
	w.clock.Advance(time.Minute)
}

// A filter is a parameter with the plain meaning of its value.
type filter struct {
	name, value string
	keeps       func(*modelRecord) bool
}

func (w *world) someFilter() filter {
	words, tags, word := append(w.someWords(1), pick(w, vocabulary...)), append(w.someWords(1), "alpha"), pick(w, vocabulary...)
	kind, schema, agent, parent, at := pick(w, types...), pick(w, schemas...), pick(w, w.agents...), pick(w, w.records[:3]...).id, w.someTime()
	when := at.In(time.FixedZone("", 3600)).Format(time.RFC3339)
	return pick(w,
		filter{"q", strings.ToUpper(strings.Join(words, " ")), func(r *modelRecord) bool {
			text := strings.ToLower(fmt.Sprintln(r.Title, r.Summary, r.Description, r.Type, r.Domain, r.Tags))
			return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, strings.ToLower(word)) })
		}},
		filter{"tags", strings.Join(tags, ","), func(r *modelRecord) bool {
			return !slices.ContainsFunc(tags, func(tag string) bool { return !slices.Contains(r.Tags, tag) })
		}},
		filter{"type", kind, func(r *modelRecord) bool { return r.Type == kind }},
		filter{"domain", word, func(r *modelRecord) bool { return r.Domain == word }},
		filter{"schema_uri", schema, func(r *modelRecord) bool { return r.SchemaURI == schema }},
		filter{"agent_id", agent.DID(), func(r *modelRecord) bool { return r.agent == agent }},
		filter{"derived_from", string(parent), func(r *modelRecord) bool { return slices.Contains(r.DerivedFrom, parent) }},
		filter{"created_after", when, func(r *modelRecord) bool { return r.createdAt.After(at) }},
		filter{"created_before", when, func(r *modelRecord) bool { return r.createdAt.Before(at) }},
		filter{"expires_after", when, func(r *modelRecord) bool { return r.ExpiresAt.After(at) }},
		filter{"expires_before", when, func(r *modelRecord) bool { return !r.ExpiresAt.IsZero() && r.ExpiresAt.Before(at) }},
		filter{"data_period_start_after", when, func(r *modelRecord) bool { return r.DataPeriod.Start.After(at) }},
		filter{"data_period_end_before", when, func(r *modelRecord) bool { return !r.DataPeriod.End.IsZero() && r.DataPeriod.End.Before(at) }},
	)
}

// someSearch returns a request, and the filters that say what it means.
func (w *world) someSearch() (path string, filters []filter) {
	path, status := "/contexts/search", pick(w, "", "", "any", "any", "active", "expired", "superseded", "retracted")
	filters = []filter{{"status", status, func(r *modelRecord) bool {
		return status == "any" || r.status(w.clock.Now()) == cmp.Or(status, "active")
	}}}
	if hash, scheme := digest(pick(w, vocabulary...)), pick(w, "", schemes[0], schemes[1]); w.oneIn(3) {
		path = "/anchors/" + hash
		filters = append(filters, filter{"scheme", scheme, func(r *modelRecord) bool {
			return slices.ContainsFunc(r.Anchors, func(a acdp.Anchor) bool { return a.Hash == hash && a.Scheme == cmp.Or(scheme, a.Scheme) })
		}})
	}
	for range w.random.IntN(3) {
		if f := w.someFilter(); !slices.ContainsFunc(filters, func(other filter) bool { return other.name == f.name }) {
			filters = append(filters, f)
		}
	}
	values := url.Values{"limit": {pick(w, "1", "3", "10", "100")}}
	for _, f := range filters {
		values.Set(f.name, f.value)
	}
	return path + "?" + values.Encode(), filters
}

func (r *modelRecord) status(now time.Time) string {
	switch {
	case r.retracted:
		return "retracted"
	case r.superseded:
		return "superseded"
	case !r.ExpiresAt.IsZero() && now.After(r.ExpiresAt):
		return "expired"
	}
	return "active"
}

func (w *world) scan(reader string, filters []filter) (ids []acdp.ID) {
	for _, r := range slices.Backward(w.records) {
		if w.mayFind(reader, r) && !slices.ContainsFunc(filters, func(f filter) bool { return !f.keeps(r) }) {
			ids = append(ids, r.id)
		}
	}
	return ids
}

func TestSearchesAndReadsEqualAPlainModelForEveryReader(t *testing.T) {
	clock := testregistry.NewClock(epoch)
	onBoth(t, options{Now: clock.Now}, func(t *testing.T, n node) {
		clock.Advance(epoch.Sub(clock.Now()))
		w := &world{node: n, random: rand.New(rand.NewPCG(4, 5)), clock: clock}
		for range 3 {
			w.agents = append(w.agents, testregistry.NewSigner(t))
		}
		// One group's DID is a producer too, whose own records its members must not see.
		member, revoked := testregistry.NewSigner(t), testregistry.NewSigner(t)
		w.groups = map[string][]string{team: {w.agents[1].DID(), member.DID(), revoked.DID()}, w.agents[0].DID(): {member.DID()}}
		n.Options.Groups = w.groups
		must(0, n.SetAccess(n.Options.Access()))
		for range 130 {
			w.publishOne()
		}
		tokens := map[string]string{"": ""}
		for _, reader := range append(w.agents[:3:3], member, testregistry.NewSigner(t)) {
			tokens[reader.DID()] = n.LogIn(t, reader)
		}
		revokedToken := n.LogIn(t, revoked)
		revocation := revocationOf(revoked, revoked.DID())
		w.publish(&modelRecord{Draft: revocation, agent: n.Operator, version: 1, createdAt: clock.Now()}, revocation)
		// On the second node pages are cut short by the scan budget.
		hurried := n.Options
		hurried.ScanBudget = 11
		nodes, matches := []node{n, start(t, hurried)}, 0
		for i := range 60 {
			path, filters := w.someSearch()
			for reader, token := range tokens {
				got, pages := nodes[i%2].searchAll(token, path)
				want := w.scan(reader, filters)
				if total, ok := pages[0].JSON.Get("total_estimate").Int(); !slices.Equal(got, want) || ok && int(total) != len(want) {
					t.Fatalf("%s as %q:\n got %v\nwant %v\ntotal %d", path, reader, got, want, total)
				}
				if i%4 < 2 && !slices.Equal(nodes[i%2].searchInBulk(token, path), want) {
					t.Fatalf("%s as %q differs in bulk", path, reader)
				}
				matches += len(want)
			}
		}
		w.expectShutOut(nodes[1], revokedToken)
		statuses := map[int]int{}
		for reader, token := range tokens {
			w.compareReads(nodes[1], reader, token, statuses)
			w.compareBulkWithSingleReads(token)
			w.compareDerived(nodes[1], reader, token)
		}
		if min(statuses[200], statuses[404], statuses[410]) < 20 {
			t.Errorf("the reads had too few of some answer: %v", statuses)
		}
		if matches < 1500 {
			t.Errorf("the searches had only %d matches to compare", matches)
		}
	})
}
