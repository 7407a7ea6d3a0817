package conformance

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var visibilityFixtures = family{
	"vis-001": {run: readScenarios},
	"vis-002": {run: readScenarios},
	"vis-003": {run: searchResponseKey},
	"vis-004": {run: readScenarios},
	"vis-005": {run: readScenarios},
	"vis-006": {run: readScenario},
	"vis-007": {run: readScenarios},
	"vis-008": {run: readScenarios},
	"vis-009": {run: readScenarios},
}

// A stage is a real registry with the records of a fixture's setup. They have other
// ids than in the fixture, and its did:agent identities become did:web ones.
type stage struct {
	*world
	renamed []string // pairs of a name in the fixture and the real one
}

func (s *stage) rename(text string) string { return strings.NewReplacer(s.renamed...).Replace(text) }

func (s *stage) alias(written, actual string) {
	s.renamed = append(s.renamed, written, actual, url.QueryEscape(written), url.QueryEscape(actual))
}

func newStage(f fixture) *stage {
	s := &stage{newWorld(f), []string{"did:agent:", "did:web:agents.example.com:"}}
	anonymous := f.find("request.registry_capabilities_subset.anonymous_public_reads")
	s.start(testregistry.Options{RequireLogin: anonymous.Exists() && !anonymous.Bool()})
	setup := f.root().at("setup")
	if one := setup.Get("context_published"); one.Exists() {
		s.add(one, decode(cmp.Or(f.find("request.context_subset_for_test"), parse([]byte("{}")))))
	}
	for _, record := range setup.Get("contexts_published").Elements() {
		s.add(record, nil)
	}
	for _, lineage := range setup.Get("lineages").Elements() {
		s.addLineage(lineage)
	}
	return s
}

func (s *stage) add(record canon.Value, changes object) acdp.ID {
	members := parse([]byte(s.rename(string(encode(with(with(record, changes), object{"ctx_id": absent, "status": absent}))))))
	keyID := cmp.Or(members.Get("agent_id").Text(), producer) + "#key-1"
	s.hostKeys(current(keyID))
	id := s.publish(request(keyID, decode(members)))
	s.alias(record.Get("ctx_id").Text(), string(id))
	return id
}

func (s *stage) addLineage(lineage canon.Value) {
	var previous any
	var status string
	for i, version := range lineage.Get("versions").Elements() {
		// The fixture leaves the content open, and superseded content cannot begin another lineage.
		id := s.add(version, object{"supersedes": previous, "title": fmt.Sprint("Entry ", len(s.renamed))})
		if i == 0 {
			s.alias(lineage.Get("lineage_id").Text(), string(id.Lineage()))
		}
		previous, status = id, version.Get("status").Text()
	}
	if status == string(acdp.Superseded) {
		s.check(s.Store.Update(s.Context(), func(tx *store.Tx) error {
			_, err := tx.Supersede(s.Context(), tx.Head.TreeSize-1)
			return err
		}))
	}
}

func readScenarios(f fixture) { f.each("scenarios", readScenario) }

func readScenario(f fixture) {
	s, token := newStage(f), ""
	if reader := s.rename(f.find("request.effective_requester_did", "input.effective_requester_did").Text()); reader != "" {
		s.hostKeys(current(reader + "#key-1"))
		token = s.LogIn(f.T, signerOf(reader+"#key-1"))
	}
	path := s.rename(strings.TrimPrefix(f.text("request.path", "input.endpoint"), "GET "))
	answer := s.Read(f.T, token, path)
	if f.find("non_conformant_response_example").Exists() {
		f.sameJSON("the answer", answer.JSON, object{"matches": []any{}, "total_estimate": 0})
		return
	}
	f.wantAnswer(answer)
	if answer.Code() == acdp.NotFound {
		s.wantAsIfMissing(answer, token, path)
	}
	for name, want := range parse([]byte(s.rename(string(f.at("expected").Raw())))).Members() {
		f.wantMember(answer.JSON, name, want)
	}
}

// wantAsIfMissing compares a refusal with that of something that never existed.
func (s *stage) wantAsIfMissing(answer testregistry.Response, token, path string) {
	missingPath := testregistry.Path(newID(home))
	if strings.HasSuffix(path, "/current") {
		missingPath = "/lineages/" + string(newID(home).Lineage()) + "/current"
	}
	missing := s.Read(s.T, token, missingPath)
	answer.Header.Del("Date")
	missing.Header.Del("Date")
	s.equal("the refusal", string(answer.Body), string(missing.Body))
	s.equal("its headers", answer.Header, missing.Header)
}

func (f fixture) wantMember(answer canon.Value, name string, want canon.Value) {
	matches := answer.Get("matches")
	switch name {
	case "status", "http_status", "outcome", "error_code": // see wantAnswer
	case "rationale", "consumer_invariant", "match_visibility_field_disposition", "search_excludes_private_with_audience_member_listed": // prose
	case "body":
		f.sameJSON(name, answer, want)
	case "ctx_id":
		f.equal(name, textAt(answer, "body.ctx_id"), want.Text())
	case "registry_state", "total_estimate":
		f.sameJSON(name, answer.Get(name), want)
	case "matches_count":
		f.equal(name, matches.Len(), intOf(want))
	case "matches_ctx_ids":
		if answer.Kind() == canon.Array {
			f.equal(name, textsOf(answer, "body.ctx_id"), textsOf(want, ""))
		} else {
			f.equal(name, slices.Sorted(slices.Values(textsOf(matches, "ctx_id"))), slices.Sorted(slices.Values(textsOf(want, ""))))
		}
	case "match_visibility":
		f.equal(name, textsOf(matches, "visibility"), []string{want.Text()})
	case "match_summary_contains":
		f.sameJSON(name, matches.Index(0), with(matches.Index(0), decode(want)))
	default:
		f.Errorf("the test does not know expected.%s", name)
	}
}

func searchResponseKey(f fixture) {
	refused := func(f fixture) {
		err := searchAnswered(f, f.at("input.received_response"))
		f.wantCode(err, acdp.SchemaViolation)
		f.contains("the diagnostic", err.Error(), `"results"`)
	}
	f.byName("scenarios", cases{
		"registry-side": func(f fixture) {
			answer, constraints := withRegistry(f).get(f.endpoint()), f.in("expected.response_body_constraints")
			f.wantAnswer(answer)
			f.equal("has the array", answer.JSON.Get(constraints.text("MUST_have_key")).Kind(), canon.Array)
			for _, name := range append(textsOf(constraints.at("MUST_NOT_have_key_alternates"), ""), constraints.text("MUST_NOT_have_key")) {
				f.equal("has "+name, answer.JSON.Get(name).Exists(), false)
			}
		},
		"consumer-side: consumer":    refused,
		"consumer-side: RECOMMENDED": refused,
	})
}
