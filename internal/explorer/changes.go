package explorer

import (
	"cmp"
	"net/http"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/trust"
)

const changesPerPage = 50

type changesPage struct {
	Changes []change
	IsFull  bool
	Problem string
	Command command
}

// A change is an entry of the feed. Unless it has a Problem, it is verified.
type change struct {
	What, Tone    string
	ID, Successor acdp.ID
	Card          *card // as the record stands now
	At            time.Time
	Actor, Reason string
	Problem       string
}

func (v *visit) changes() (page, error) {
	content := &changesPage{Command: v.command("watch")}
	p := page{template: "changes", Title: "Recent changes", Content: content}
	entries, err := v.source.changes(changesPerPage)
	if err != nil {
		p.status, content.Problem = http.StatusBadGateway, explain(err)
	}
	for verified := range v.source.decider().VerifyChanges(v.ctx, v.site.authority, entries) {
		content.Changes = append(content.Changes, changeOf(verified))
	}
	content.IsFull = len(entries) == changesPerPage
	return p, nil
}

func changeOf(verified trust.Change) change {
	c := change{ID: verified.Record.ID}
	if record := verified.Record.Authentic(); record != nil {
		c.Card = newCard(record, standingOf(verified.Record.Report))
	}
	switch event, next, revocation := verified.Event, verified.Successor, verified.Revocation; {
	case verified.Err() != nil:
		c.What, c.Tone, c.Problem = "not verified", "warn", explain(verified.Err())
	case event != nil:
		c.What, c.At, c.Actor, c.Reason = string(event.Type), cmp.Or(event.AcceptedAt, event.OccurredAt), event.Actor, event.Reason
		if event.Type == acdp.Retraction {
			c.Tone = "bad"
		}
	case next != nil:
		c.What, c.Tone, c.At, c.Actor, c.Successor = "superseded", "warn", next.CreatedAt(), next.Agent(), next.ID()
	case revocation != nil:
		record := revocation.Record()
		c.What, c.Tone, c.At, c.Actor, c.Reason = "key revoked", "bad", record.CreatedAt(), record.Agent(), revocationOf(record).Reason
	}
	return c
}
