package explorer

import (
	"errors"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
)

// A standing is the one word that a page gives a record: an acdp.Status, or one of these.
type standing string

const (
	revoked   standing = "revoked"
	invalid   standing = "invalid"
	undecided standing = "undecided"
	replayed  standing = "replayed" // a copy of what its signer has withdrawn
)

// standingOf sums a report up. A no outranks a doubt, and a doubt the status.
func standingOf(report *acdp.Report) standing {
	switch err := report.Err(); {
	case errors.Is(report.Check(acdp.StageRevocation).Err, acdp.ErrRevoked):
		return revoked
	case errors.Is(err, acdp.ErrRetracted):
		return standing(acdp.Retracted)
	case acdp.OutcomeOf(err) == acdp.Failed:
		return invalid
	case err != nil:
		return undecided
	}
	return standing(report.Authentic().Status())
}

// IsActive reports whether nothing speaks against the record.
func (s standing) IsActive() bool { return s == standing(acdp.Active) }

// Label is the text of the standing's badge.
func (s standing) Label() string {
	if s == revoked {
		return "key revoked"
	}
	return string(s)
}

// Tone is the class that colours the standing.
func (s standing) Tone() string {
	switch s {
	case standing(acdp.Active):
		return "good"
	case standing(acdp.Retracted), revoked, invalid:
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

// newCard copies its texts, which would otherwise keep the whole body in memory.
func newCard(e entry, s standing) *card {
	return &card{
		ID: acdp.ID(strings.Clone(string(e.ID()))), Title: strings.Clone(e.Title()), Summary: strings.Clone(e.Summary()),
		Type: strings.Clone(e.Type()), Signer: strings.Clone(e.Agent()),
		Version: e.Version(), CreatedAt: e.CreatedAt(), Standing: s,
	}
}

// card takes the registry's word for a record, which was verified when it was
// stored, unless a key of its signer has been revoked: no status shows that.
func (v *visit) card(e entry) *card {
	if known := v.cards[e.ID()]; known != nil {
		return known
	}
	c := newCard(e, standing(e.Status))
	if found, err := (ownRegistry{v}).Revocations(v.ctx, "", e.Agent()); len(found) > 0 || err != nil {
		if s := standingOf(v.verifyID(e.ID())); s != undecided || e.Status != acdp.Retracted {
			c.Standing = s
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
