package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/trust"
)

func wantSigners(t *testing.T, answer *trust.Decision, signers ...*did.Signer) {
	t.Helper()
	var want []string
	for _, signer := range signers {
		want = append(want, signer.DID())
	}
	if slices.Sort(want); !slices.Equal(answer.Signers(), want) || answer.Incomplete() != nil {
		t.Errorf("got %v (%v), want %v", answer.Signers(), answer.Incomplete(), want)
	}
}

func TestWhoCountsOnlyWhatStands(t *testing.T) {
	s, other := newStage(t, testregistry.Options{}), newStage(t, testregistry.Options{Authority: "other.example"})
	c := s.client(client.Config{Network: client.Network{Routes: other.Routes()}})
	vouch := func(at *stage, change func(*acdp.Draft)) (*did.Signer, acdp.ID) {
		signer, draft := testregistry.NewSigner(t), anchoring(artifact)
		if change != nil {
			change(&draft)
		}
		return signer, at.publicRecord(signer, draft)
	}

	twice, _ := vouch(s, nil)
	other.publicRecord(twice, anchoring(artifact))
	elsewhere, _ := vouch(other, nil)
	commenter, _ := vouch(s, func(d *acdp.Draft) { d.Type = "acme:rejection" })
	vouch(s, func(d *acdp.Draft) { d.Anchors[0].Scheme = "kedge.json" })
	vouch(s, func(d *acdp.Draft) { d.ExpiresAt = time.Now().Add(-time.Hour) })

	signer, id := vouch(s, nil)
	s.publicRecord(signer, acdp.Draft{Keep: true, Supersedes: must(c.Get(t.Context(), id)), Anchors: []acdp.Anchor{}})
	signer, _ = vouch(s, nil)
	s.Publish(t, s.Operator, acdp.RevocationDraft(signer.PublicKey().Fingerprint(), time.Now().Add(-time.Hour), signer.DID(), ""))
	// Anyone can publish a record's signed request again, before it is retracted.
	signer, id = vouch(s, nil)
	s.publicRecord(signer, anchoring(artifact))
	must(c.Retract(t.Context(), signer, id, ""))

	c = s.client(client.Config{Network: client.Network{Routes: other.Routes()}})
	question := client.Question{Artifact: artifact}
	answer := c.Who(t.Context(), question)
	if wantSigners(t, answer, twice, commenter); len(answer.Lineages()) != 7 {
		t.Errorf("%d lineages, want those that do not count too", len(answer.Lineages()))
	}
	question.Type, question.Registries = "acme:approval", []string{s.Authority(), other.Authority()}
	wantSigners(t, c.Who(t.Context(), question), twice, elsewhere)
	question.Signers = []string{elsewhere.DID(), commenter.DID()}
	wantSigners(t, c.Who(t.Context(), question), elsewhere)

	other.Close()
	if answer := c.Who(t.Context(), question); answer.Incomplete() == nil || answer.Signers() != nil {
		t.Errorf("with a registry down: %+v", answer)
	}
}

func TestALyingRegistryAddsNobody(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	voucher, bystander := testregistry.NewSigner(t), testregistry.NewSigner(t)
	s.publicRecord(voucher, anchoring(artifact))
	s.publicRecord(bystander, anchoring(anchor.NewDigest(artifact.Scheme, [32]byte{2})))
	listsEverything := at("/anchors", serving(s.Read(t, "", "/contexts/search").Body))

	s.tell(listsEverything)
	wantSigners(t, s.anonymous().Who(t.Context(), client.Question{Artifact: artifact}), voucher)

	addsTheAnchor := at("/contexts/acdp", editing(func(e object) { e["body"].(object)["anchors"] = []any{artifact.Anchor()} }))
	s.tell(func(w http.ResponseWriter, r *http.Request, honest http.Handler) {
		listsEverything(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { addsTheAnchor(w, r, honest) }))
	})
	if wantSigners(t, s.anonymous().Who(t.Context(), client.Question{Artifact: artifact}), voucher); !s.noted("not authentic") {
		t.Error("the forgery was not reported")
	}
}

func TestWhoScansWhereThereIsNoLookUp(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	signer := testregistry.NewSigner(t)
	s.publicRecord(signer, anchoring(artifact))
	s.publicRecord(signer, acdp.Draft{})
	s.tell(at("/.well-known/acdp.json", editing(func(c object) { delete(c, "kedge_anchor_lookup") })))

	if answer := s.anonymous().Who(t.Context(), client.Question{Artifact: artifact}); !errors.Is(answer.Incomplete(), client.ErrNoLookup) {
		t.Errorf("without signers: %+v", answer)
	}
	wantSigners(t, s.anonymous().Who(t.Context(), client.Question{Artifact: artifact, Signers: []string{signer.DID()}}), signer)
	if !s.noted("scanning") || s.count("/anchors") != 0 {
		t.Error("the scan was not announced, or the missing endpoint was asked")
	}
}

func TestSearchFollowsPagesAndChecksWhatItIsGiven(t *testing.T) {
	s := newStage(t, testregistry.Options{})
	signer := testregistry.NewSigner(t)
	var want []acdp.ID
	for n := range 230 {
		want = append(want, s.publicRecord(signer, acdp.Draft{Title: fmt.Sprint("Straße & co ", n), Tags: []string{"kept"}}))
	}
	slices.Reverse(want)
	s.publicRecord(signer, acdp.Draft{Title: "Something else"})
	search := func(query client.Query) (found []acdp.ID, refused int) {
		for result, err := range s.anonymous().Search(t.Context(), query) {
			if err != nil {
				t.Fatal(err)
			}
			if record, err := result.Record(); err == nil {
				found = append(found, record.ID())
			} else {
				refused++
			}
		}
		return found, refused
	}

	if found, _ := search(client.Query{Words: "STRASSE &"}); !slices.Equal(found, want) {
		t.Errorf("found %d of %d, or in another order", len(found), len(want))
	}
	if found, _ := search(client.Query{Tags: []string{"kept"}, Limit: 3}); !slices.Equal(found, want[:3]) {
		t.Errorf("with a limit: %v", found)
	}
	s.tell(func(w http.ResponseWriter, r *http.Request, honest http.Handler) {
		query := r.URL.Query()
		query.Del("tags")
		r.URL.RawQuery = query.Encode()
		honest.ServeHTTP(w, r)
	})
	if found, refused := search(client.Query{Tags: []string{"kept"}, Limit: 3}); !slices.Equal(found, want[:2]) || refused != 1 {
		t.Errorf("from a registry that ignores a filter: %v, and %d refused", found, refused)
	}
}
