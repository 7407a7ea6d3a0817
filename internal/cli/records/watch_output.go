package records

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

// A changeSummary is a verified change in one line of JSON.
type changeSummary struct {
	Change   string         `json:"change"`
	At       string         `json:"at"`
	Seq      *int64         `json:"seq,omitempty"`
	ID       acdp.ID        `json:"ctx_id"`
	Lineage  acdp.LineageID `json:"lineage_id,omitempty"`
	Agent    string         `json:"agent_id,omitempty"`
	Title    string         `json:"title,omitempty"`
	Standing trust.Standing `json:"standing"`

	Actor        string  `json:"actor,omitempty"`
	Reason       string  `json:"reason,omitempty"`
	SupersededBy acdp.ID `json:"superseded_by,omitempty"`
	Fingerprint  string  `json:"revoked_key_fingerprint,omitempty"`
	Since        string  `json:"compromised_since,omitempty"`
}

func summarizeChange(change trust.Change) changeSummary {
	s, at := changeSummary{Change: change.Kind(), ID: change.Record.ID, Standing: trust.StandingOf(change.Record.Report)}, time.Now()
	if record := cmp.Or(change.Record.Authentic(), change.Successor); record != nil {
		s.Lineage, s.Agent, s.Title = record.Lineage(), record.Agent(), record.Title()
	}
	if change.Entry != nil {
		s.Seq = new(change.Entry.Seq())
	}
	switch event, next, revocation := change.Event, change.Successor, change.Revocation; {
	case event != nil:
		at, s.Actor, s.Reason = event.AcceptedAt, event.Actor, event.Reason
	case next != nil:
		at, s.SupersededBy = next.CreatedAt(), next.ID()
	case revocation != nil:
		record := revocation.Record()
		at, s.Agent, s.Actor, s.Reason = record.CreatedAt(), revocation.Controller(), record.Agent(), record.Metadata().Get("reason").Text()
		s.Fingerprint, s.Since = revocation.Fingerprint(), acdp.FormatTime(revocation.Since())
	case change.Record.Err() != nil:
		s.Reason = change.Record.Err().Error()
	}
	s.At = acdp.FormatTime(at)
	return s
}

func (s changeSummary) print(stdio *console.Console) error {
	if stdio.JSON {
		return stdio.PrintJSON(s)
	}
	detail := s.Title
	switch {
	case s.Fingerprint != "":
		detail = fmt.Sprintf("the key %s of %s, since %s", s.Fingerprint, s.Agent, s.Since)
	case s.SupersededBy != "":
		detail += fmt.Sprintf(", by %s", s.SupersededBy)
	}
	if s.Reason != "" {
		detail += ": " + s.Reason
	}
	// Ahead of the signer's own words, so that those cannot pose as it.
	change, expected := s.Change, cmp.Or(map[string]string{string(acdp.Republication): string(acdp.Active)}[s.Change], s.Change)
	if s.Fingerprint == "" && string(s.Standing) != expected {
		change += fmt.Sprintf(" (now %s)", s.Standing)
	}
	stdio.Stdout.Line("%s  %-14s  %s  %s", s.At, terminal.Safe(change), s.ID, terminal.Safe(strings.TrimPrefix(detail, ": ")))
	return stdio.Stdout.Err()
}
