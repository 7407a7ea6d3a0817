package explorer

import (
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/trust"
)

// A standing is a trust.Standing as a page shows it.
type standing trust.Standing

func standingOf(report *acdp.Report) standing { return standing(trust.StandingOf(report)) }

// IsActive reports whether nothing speaks against the record.
func (s standing) IsActive() bool { return s == standing(acdp.Active) }

// Label is the text of the standing's badge.
func (s standing) Label() string {
	switch trust.Standing(s) {
	case trust.Revoked:
		return "key revoked"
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
}

// newCard copies its texts, which would otherwise keep the whole body in memory.
func newCard(e summarized, s standing) *card {
	return &card{
		ID: acdp.ID(strings.Clone(string(e.ID()))), Title: strings.Clone(e.Title()), Summary: strings.Clone(e.Summary()),
		Type: strings.Clone(e.Type()), Signer: strings.Clone(e.Agent()),
		Version: e.Version(), CreatedAt: e.CreatedAt(), Standing: s,
	}
}

// card takes the registry's word for a record, which was verified when it was
// stored, unless there is something that no status shows.
func (v *visit) card(e entry) *card {
	if known := v.cards[e.ID()]; known != nil {
		return known
	}
	c := newCard(e, standing(e.Status))
	if v.decider.NeedsVerifying(v.ctx, e.Unverified, e.Status) {
		if s := trust.StandingOf(v.decider.Verify(v.ctx, e.ID())); s != trust.Unknown || !e.Status.IsWithdrawn() {
			c.Standing = standing(s)
		}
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
