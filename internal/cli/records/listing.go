package records

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

// A recordSummary is a verified record in one line of JSON.
type recordSummary struct {
	ID          acdp.ID         `json:"ctx_id"`
	Lineage     acdp.LineageID  `json:"lineage_id"`
	Version     int64           `json:"version"`
	Agent       string          `json:"agent_id"`
	Title       string          `json:"title"`
	Summary     string          `json:"summary,omitempty"`
	Type        string          `json:"type"`
	Domain      string          `json:"domain,omitempty"`
	Tags        []string        `json:"tags,omitempty"`
	Visibility  acdp.Visibility `json:"visibility"`
	CreatedAt   string          `json:"created_at"`
	Status      acdp.Status     `json:"status"`
	ContentHash string          `json:"content_hash"`
}

func summarize(r *acdp.Record) recordSummary {
	return recordSummary{
		r.ID(), r.Lineage(), r.Version(), r.Agent(), r.Title(), r.Summary(), r.Type(), r.Domain(), r.Tags(),
		r.Visibility(), acdp.FormatTime(r.CreatedAt()), r.Status(), r.ContentHash(),
	}
}

// A recordListing prints verified records as a table or as JSON Lines.
type recordListing struct {
	stdio *console.Console
	table *tabwriter.Writer
	shown int
	code  exit.Code
}

func newListing(stdio *console.Console) *recordListing {
	return &recordListing{stdio: stdio, table: tabwriter.NewWriter(stdio.Stdout, 0, 0, 2, ' ', 0)}
}

// add prints a record, or says why it leaves it out.
func (l *recordListing) add(result trust.Result) {
	if err := trust.FlawOf(result.Report); err != nil {
		l.stdio.Note(fmt.Sprintf("left out %s: %v", result.ID, err))
		l.code = l.code.Worse(exit.ForVerdict(err))
		return
	}
	record := result.Authentic()
	l.shown++
	if l.stdio.JSON {
		_ = l.stdio.PrintJSON(summarize(record)) // Stdout keeps the error
		return
	}
	if l.shown == 1 {
		l.row("CTX_ID", "VERSION", "STATUS", "CREATED", "TYPE", "SIGNER", "TITLE")
	}
	l.row(string(record.ID()), fmt.Sprint(record.Version()), string(trust.StandingOf(result.Report)), shortTime(record),
		record.Type(), record.Agent(), record.Title())
	// A table is held in memory until it is aligned.
	if l.shown%1000 == 0 {
		_ = l.table.Flush()
	}
}

func (l *recordListing) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = terminal.Safe(cell)
	}
	fmt.Fprintln(l.table, strings.Join(cells, "\t"))
}

// close prints what is held back, and returns the listing's exit code.
func (l *recordListing) close() error {
	if err := l.table.Flush(); err != nil || l.code == exit.Yes {
		return err
	}
	return l.code
}

func shortTime(record *acdp.Record) string {
	return record.CreatedAt().UTC().Format("2006-01-02T15:04:05Z")
}
