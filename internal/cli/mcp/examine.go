package mcp

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

func acceptFlag(cmd *cobra.Command, accept *bool) {
	cmd.Flags().BoolVar(accept, "accept", false, "go on in spite of the findings marked stop")
}

const stoppedHeadline = "stopped by the findings below; nothing was written"

// approvedOrNothing returns the server's pin, or an empty one.
func (s *surveyedServer) approvedOrNothing() *toollock.Entry {
	return cmp.Or(s.pinned, &toollock.Entry{})
}

// examineServers fills in the findings of each server that answered. The tools named
// in denying are about to be denied.
func examineServers(stdio *console.Console, servers []*surveyedServer, denying ...string) {
	answered := slices.DeleteFunc(slices.Clone(servers), func(s *surveyedServer) bool { return s.err != nil })
	locks := map[string]*toollock.File{}
	for _, server := range answered {
		if locks[server.lock] == nil {
			locks[server.lock] = lockOrNothing(stdio, server.lock)
		}
		locks[server.lock].Servers[server.name] = server.current.Deny(server.approvedOrNothing().Denied()...)
	}
	for _, server := range answered {
		pinned := server.approvedOrNothing()
		server.findings = review.Examination{
			Approved: pinned.Items(), Denies: pinned.Deny(denying...).Denies, Neighbours: neighbours(locks[server.lock], server.name),
		}.Findings(server.current.Items())
	}
}

// lockOrNothing is for the names of other servers' tools, which only make a note.
func lockOrNothing(stdio *console.Console, path string) *toollock.File {
	if lock, err := readLock(stdio, path); err == nil {
		return lock
	}
	return &toollock.File{Servers: map[string]*toollock.Entry{}}
}

func neighbours(lock *toollock.File, name string) map[string]*toollock.Entry {
	others := maps.Clone(lock.Servers)
	delete(others, name)
	return others
}

// noteTwoTexts warns of a text that may differ at each start, which no pin can match.
func noteTwoTexts(stdio *console.Console, server *surveyedServer) {
	var places []string
	subjects := review.Subjects(server.current.Items())
	for i, subject := range subjects {
		if i > 0 && subject == subjects[i-1] {
			places = append(places, review.Place(subject.Category, subject.Name))
		}
	}
	if len(places) > 0 {
		stdio.Note(fmt.Sprintf("%s: the two connections saw different texts (%s), and both are pinned. If the server words them anew at each start, "+
			"no later check can match, and the guard will withhold them. Run kedge mcp check to find out.", server.name, strings.Join(places, ", ")))
	}
}

// surveyReport is the outcome of check, or with isPin that of pin.
func surveyReport(paint painter, s *surveyedServer, isPin bool) report {
	r := report{server: review.Server{Name: s.name}, unguarded: s.lacksGuard, err: s.err}
	if s.err != nil {
		return r
	}
	r.items, r.findings, r.changes, r.isNew = s.current.Items(), s.findings, s.changes, s.pinned == nil
	declared, changes, lock := review.Count(review.Subjects(r.items)), console.Counted(len(s.changes), "change"), terminal.Safe(s.lock)
	switch {
	case s.isStopped:
		r.status, r.headline = "stopped", paint(terminal.Bad, stoppedHeadline)
	case r.isNew && isPin:
		r.status, r.headline = "new", fmt.Sprintf("pinned %s in %s", declared, lock)
	case r.isNew:
		r.status, r.headline = "new", paint(terminal.Bad, "not pinned")+", "+declared
	case len(s.changes) == 0:
		r.status, r.headline = "unchanged", paint(terminal.Good, "unchanged")+", "+declared
	case isPin:
		r.status, r.headline = "changed", fmt.Sprintf("accepted %s in %s", changes, lock)
	default:
		r.status, r.headline = "changed", paint(terminal.Bad, changes)
	}
	if denied := s.approvedOrNothing().Denied(); len(denied) > 0 && r.status == "unchanged" {
		r.headline += "; denied: " + terminal.Safe(strings.Join(denied, ", "))
	}
	return r
}

func printServers(stdio *console.Console, servers []*surveyedServer, isPin bool) error {
	var reports []report
	for _, server := range servers {
		reports = append(reports, surveyReport(stdio.Stdout.Paint, server, isPin))
	}
	return printReports(stdio, reports...)
}
