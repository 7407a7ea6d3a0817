package explorer

import (
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/trust"
)

// A standing is a trust.Standing as a page shows it.
type standing trust.Standing

func standingOf(report *acdp.Report) standing { return standing(trust.StandingOf(report)) }

// shownStanding does not let a doubt hide that a record's registry calls it withdrawn.
func shownStanding(e entry, report *acdp.Report) standing {
	if s := standingOf(report); s != standing(trust.Unknown) || !e.Status.IsWithdrawn() {
		return s
	}
	return standing(e.Status)
}

// IsActive reports whether nothing speaks against the record.
func (s standing) IsActive() bool { return s == standing(acdp.Active) }

// Label is the text of the standing's badge.
func (s standing) Label() string {
	switch trust.Standing(s) {
	case trust.Revoked:
		return "key revoked"
	case trust.Forked:
		return "log rewritten"
	case trust.NotInForce:
		return "not in force"
	}
	return string(s)
}

// Tone is the class that colours the standing.
func (s standing) Tone() string {
	switch trust.Standing(s) {
	case trust.Standing(acdp.Active):
		return "good"
	case trust.Standing(acdp.Retracted), trust.Revoked, trust.Invalid, trust.NotInForce, trust.Forked, trust.Withheld:
		return "bad"
	}
	return "warn"
}

// A card is what a list or a graph shows of a record.
type card struct {
	ID                           acdp.ID
	Title, Summary, Type, Signer string
	Version                      int64
	CreatedAt                    time.Time
	Standing                     standing
	Call                         *call
	SignerPath                   string // keeps the filters of the page that lists the card
	ShowsWholeSigner             bool
}

// summarized is a record, verified or as the registry stores it.
type summarized interface {
	ID() acdp.ID
	Title() string
	Summary() string
	Type() string
	Agent() string
	Version() int64
	CreatedAt() time.Time
	Metadata() canon.Value
	IsRevocation() bool
}

// newCard copies its texts, which would otherwise keep the whole body in memory.
func newCard(e summarized, s standing) *card {
	return &card{
		ID: acdp.ID(strings.Clone(string(e.ID()))), Title: titleOf(e), Summary: strings.Clone(e.Summary()),
		Type: strings.Clone(e.Type()), Signer: strings.Clone(e.Agent()),
		Version: e.Version(), CreatedAt: e.CreatedAt(), Standing: s, Call: callOf(e), SignerPath: searchPath("signer", e.Agent()),
	}
}

// card takes the word of the registry in this process for a record, which it verified
// when it stored it, unless there is something that no status shows.
func (v *visit) card(e entry) *card {
	if known := v.cards[e.ID()]; known != nil {
		return known
	}
	c := newCard(e, standing(e.Status))
	if decider := v.source.decider(); e.report != nil {
		c.Standing = shownStanding(e, e.report)
	} else if decider.NeedsVerifying(v.ctx, e.Unverified, e.Status) {
		c.Standing = shownStanding(e, decider.Verify(v.ctx, e.ID()))
	}
	v.cards[c.ID] = c
	return c
}

func (v *visit) cardsOf(entries []entry) []*card {
	cards := make([]*card, len(entries))
	for i, e := range entries {
		cards[i] = v.card(e)
	}
	return cards
}
