package explorer

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/trust"
)

// How much of a record its page shows. Its JSON has the rest.
const (
	openAnchors      = 6 // the others are folded away
	sharersPerAnchor = 3
	maxAnchorMembers = 6
	maxDataRefs      = 20

	maxShortText = 300
	maxLongText  = 8000
)

type recordPage struct {
	Record     entry
	Card       *card
	Standing   standing         // the verdict
	Reason     string           // why it does not stand
	Revocation *acdp.Revocation // of the key that signed it
	Retraction *acdp.Event
	Revokes    *revocationView
	Checks     []check
	Command    command
	JSON       string // the envelope's URL, at a registry

	Timeline    timeline
	Attestation *attestationView
	Sources     *walk
	Graph       *graph

	Anchors, FoldedAnchors []anchorView
	Data                   []dataView
	MoreData               int
	Metadata               string
	CutShort               bool
}

func (v *visit) record() (page, error) {
	served, err := v.named()
	if err != nil {
		return page{}, err
	}
	// The sections take from the budget in this order, the most important first.
	id, report := served.ID(), v.verify(served)
	r := &recordPage{
		Record: served, Card: newCard(served, shownStanding(served, report)), Standing: standingOf(report),
		Checks: checksOf(report), Reason: reasonOf(report), Revokes: revocationOf(served),
		Command: v.command("verify", string(id)),
	}
	if !v.site.isLocal() {
		r.JSON = "/contexts/" + url.QueryEscape(string(id))
	}
	_, r.Revocation = report.Revocation()
	v.cards[id] = r.Card
	events := eventsOf(served, report)
	if served.Status == acdp.Retracted || r.Standing == standing(acdp.Retracted) && r.Reason == "" {
		r.Retraction = lastRetraction(events)
	}
	r.Timeline = v.timeline(served, events)
	r.Attestation = v.attestation(report)
	own := v.remember(served)
	r.Sources = v.sourcesOf(own)
	r.Graph = v.graph(own)
	r.Anchors = v.anchors(served)
	if len(r.Anchors) > openAnchors+1 {
		r.Anchors, r.FoldedAnchors = r.Anchors[:openAnchors], r.Anchors[openAnchors:]
	}
	r.Data, r.MoreData = dataOf(served)
	if metadata := served.Metadata(); metadata.Len() > 0 {
		r.Metadata = indented(metadata, maxLongText)
	}
	r.CutShort = v.isCutShort()
	return page{template: "record", Title: r.Card.Title, Content: r}, nil
}

type check struct {
	Name, Detail string
	Outcome      acdp.Outcome
}

func checksOf(report *acdp.Report) (checks []check) {
	for _, c := range report.Checks() {
		switch {
		case c.Err != nil:
			c.Detail = explain(c.Err)
		case c.Stage == acdp.StageContentHash:
			c.Detail = brief(c.Detail)
		case c.Stage == acdp.StageLog && c.Outcome == acdp.Passed:
			place := report.Authentic().Inclusion()
			c.Detail = "leaf " + number(place.Index()) + " of " + number(place.Checkpoint().Size())
		}
		name := strings.ReplaceAll(string(c.Stage), "_", " ")
		checks = append(checks, check{strings.ToUpper(name[:1]) + name[1:], c.Detail, c.Outcome})
	}
	return checks
}

func reasonOf(report *acdp.Report) string {
	for _, stage := range []acdp.Stage{trust.StageCopies, trust.StageMemory, trust.StageAttestation} {
		if check := report.Check(stage); check.Outcome == acdp.Failed {
			return explain(check.Err)
		}
	}
	switch trust.StandingOf(report) {
	case trust.Invalid, trust.Unknown, trust.Forked, trust.Withheld:
		return explain(report.Err())
	}
	return ""
}

type anchorView struct {
	Scheme, Hash, URI string
	Members           []member
	// Sharers are other records with the anchor. IsLookedUp is false past the budget.
	Sharers             []*card
	HasMore, IsLookedUp bool
}

type member struct{ Name, Value string }

func (v *visit) anchors(record entry) (views []anchorView) {
	for _, a := range record.Anchors() {
		view := anchorView{Scheme: a.Scheme, Hash: a.Hash, URI: clip(a.URI, maxShortText)}
		names := slices.Sorted(maps.Keys(a.Extra))
		for _, name := range names[:min(len(names), maxAnchorMembers)] {
			value, _ := a.Extra[name].(canon.Value)
			view.Members = append(view.Members, member{clip(name, maxShortText), readable(value, maxShortText)})
		}
		if len(names) > maxAnchorMembers {
			view.Members = append(view.Members, member{"…", count(len(names)-maxAnchorMembers, "more member")})
		}
		found, err := v.search(registry.Query{AnchorHash: a.Hash, AnchorScheme: a.Scheme, Status: registry.AnyStatus, Limit: sharersPerAnchor + 1})
		others := slices.DeleteFunc(found.Matches, func(match entry) bool { return match.ID() == record.ID() })
		view.Sharers = v.cardsOf(others[:min(len(others), sharersPerAnchor)])
		view.HasMore, view.IsLookedUp = found.Next != "" || len(others) > sharersPerAnchor, err == nil
		views = append(views, view)
	}
	return views
}

type dataView struct {
	Type, Description, Format, Hash string
	Size                            int64
	Location                        string
	IsEmbedded                      bool
	Text                            string // of embedded data that is text
}

func dataOf(record entry) (views []dataView, more int) {
	refs := record.DataRefs()
	for i, ref := range refs[:min(len(refs), maxDataRefs)] {
		view := dataView{
			Type: strings.ReplaceAll(ref.Type, "_", " "), Description: ref.Description, Format: clip(ref.Format, maxShortText),
			Hash: ref.Hash, Size: ref.Size, IsEmbedded: ref.Encoding != "",
			// A location may be an object.
			Location: readable(record.Body().Get("data_refs").Index(i).Get("location"), maxShortText),
		}
		if view.IsEmbedded {
			view.Size = int64(len(ref.Embedded))
		}
		if utf8.Valid(ref.Embedded) {
			view.Text = clip(string(ref.Embedded), maxLongText/4)
		}
		views = append(views, view)
	}
	return views, len(refs) - len(views)
}
