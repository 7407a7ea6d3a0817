package mcp

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

// A loggedCall is a call in one line of JSON.
type loggedCall struct {
	ID            string        `json:"call_id,omitempty"`
	StartedAt     string        `json:"started_at"`
	EndedAt       string        `json:"ended_at,omitempty"`
	Server        string        `json:"server,omitempty"`
	Version       string        `json:"server_version,omitempty"`
	Tool          string        `json:"tool"`
	Definition    string        `json:"definition,omitempty"`
	Outcome       trail.Outcome `json:"outcome"`
	Detail        string        `json:"detail,omitempty"`
	ArgumentsHash string        `json:"arguments_hash,omitempty"`
	Salt          string        `json:"salt,omitempty"`

	Signer string  `json:"signer"`
	Record acdp.ID `json:"ctx_id,omitempty"`
	// Status is the record's: waiting or published by the journal, or its standing at the registry.
	Status  string `json:"status"`
	Problem string `json:"problem,omitempty"`
}

// A callListing prints calls as a table or as JSON Lines.
type callListing struct {
	stdio *console.Console
	flags logFlags
	table *tabwriter.Writer
	shown int
}

// tableRows is how many rows are held back to be aligned.
const tableRows = 100

func newCallListing(stdio *console.Console, flags logFlags) *callListing {
	return &callListing{stdio: stdio, flags: flags, table: tabwriter.NewWriter(stdio.Stdout, 0, 0, 2, ' ', 0)}
}

func (l *callListing) addEntry(entry journal.Entry) (wantsMore bool) {
	line := loggedCall{Signer: entry.Signer, Record: entry.Record, Status: "published", Problem: entry.Problem}
	if entry.Record == "" {
		line.Status = "waiting"
	}
	if l.flags.salts {
		line.Salt = base64.RawURLEncoding.EncodeToString(entry.Salt)
	}
	return l.add(entry.Call, line)
}

func (l *callListing) addPublished(call recorder.PublishedCall) (wantsMore bool) {
	return l.add(call.Call, loggedCall{Signer: call.Record.Authentic().Agent(), Record: call.Record.ID, Status: string(trust.StandingOf(call.Record.Report))})
}

func (l *callListing) add(call trail.Call, line loggedCall) (wantsMore bool) {
	line.ID, line.Server, line.Version, line.Tool, line.Definition = call.ID, call.Server, call.Version, call.Tool, call.Definition
	line.StartedAt, line.Outcome, line.Detail, line.ArgumentsHash = acdp.FormatTime(call.StartedAt), call.Outcome, call.Detail, call.ArgumentsHash
	took := ""
	if !call.EndedAt.IsZero() {
		line.EndedAt, took = acdp.FormatTime(call.EndedAt), call.EndedAt.Sub(call.StartedAt).Round(time.Millisecond).String()
	}
	if l.shown++; l.stdio.JSON {
		_ = l.stdio.PrintJSON(line) // Stdout keeps the error
	} else {
		l.addRow(line, took)
	}
	return l.shown != l.flags.limit && l.stdio.Stdout.Err() == nil
}

func (l *callListing) addRow(line loggedCall, took string) {
	if l.shown == 1 {
		l.row("STARTED", "SERVER", "VERSION", "TOOL", "OUTCOME", "TOOK", "RECORD")
	}
	record := cmp.Or(string(line.Record), line.Status)
	if line.Status == string(acdp.Retracted) || line.Status == string(acdp.Superseded) {
		record += " (" + line.Status + ")"
	}
	l.row(line.StartedAt, line.Server, line.Version, line.Tool, string(line.Outcome), took, record)
	if l.shown%tableRows == 0 {
		_ = l.flush() // Stdout keeps the error
	}
}

func (l *callListing) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = terminal.Safe(cmp.Or(cell, "-"))
	}
	fmt.Fprintln(l.table, strings.Join(cells, "\t"))
}

func (l *callListing) flush() error { return l.table.Flush() }

func (l *callListing) close(ifEmpty string) error {
	if l.shown == 0 {
		l.stdio.Note(ifEmpty)
	}
	return l.flush()
}
