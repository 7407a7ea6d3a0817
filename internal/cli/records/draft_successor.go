package records

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

// withOmissionFix says how to keep what a new version left out, and how to drop it.
func withOmissionFix(omitted *acdp.OmittedError, old *acdp.Record) error {
	var flags []string
	for _, member := range omitted.Members {
		restated := flagsToRestate(member, old)
		if restated == nil {
			flags = nil
			break
		}
		flags = append(flags, restated...)
	}
	fix := "to keep them, pass --keep"
	if flags != nil {
		fix = "to keep them, pass " + strings.Join(flags, " ") + ", or --keep"
	}
	droppable := slices.DeleteFunc(slices.Clone(omitted.Members), func(member string) bool { return member == "visibility" || member == "type" })
	if len(droppable) > 0 {
		fix += "; to go without, pass --drop " + strings.Join(droppable, ",")
	}
	return exit.WithFix(omitted, "%s", fix)
}

// flagsToRestate returns nil for a member that can hold free text, which is not safe
// to paste into a shell, or more than its flag can say.
func flagsToRestate(member string, old *acdp.Record) (flags []string) {
	add := func(flag, value string) { flags = append(flags, "--"+flag+" "+value) }
	switch member {
	case "visibility":
		add("visibility", string(old.Visibility()))
		if audience := old.Audience(); audience != nil {
			add("audience", strings.Join(audience, ","))
		}
	case "type":
		add("type", old.Type())
	case "expires_at":
		add("expires-at", acdp.FormatTime(old.ExpiresAt()))
	case "derived_from":
		for _, source := range old.DerivedFrom() {
			add("derived-from", string(source))
		}
	case "anchors":
		for _, anchor := range old.Anchors() {
			if anchor.URI != "" || len(anchor.Extra) > 0 {
				return nil
			}
			add("anchor", anchor.Scheme+"="+anchor.Hash)
		}
	}
	return flags
}

// noteLostLabels points out what a new version may go without unasked.
func noteLostLabels(stdio noter, draft acdp.Draft, request *acdp.Request) {
	if draft.Supersedes == nil {
		return
	}
	var lost []string
	for _, name := range []string{"tags", "contributors", "domain", "summary", "description"} {
		if hasContent(draft.Supersedes.Body().Get(name)) && !hasContent(request.Body().Get(name)) && !slices.Contains(draft.Drop, name) {
			lost = append(lost, name)
		}
	}
	if lost != nil {
		stdio.Note("the new version has no " + strings.Join(lost, ", ") + ", unlike the old one: --keep carries them over")
	}
}

func hasContent(member canon.Value) bool { return member.Len() > 0 || member.Text() != "" }

// readPredecessor fetches the version that the flag or the draft supersedes.
func readPredecessor(ctx context.Context, stdio noter, connect func() (*client.Client, error), flag string, base canon.Value) (*acdp.Record, error) {
	named := cmp.Or(flag, base.Get("supersedes").Text())
	if named == "" {
		return nil, nil
	}
	id, err := cmdline.ParseID(named)
	if err != nil {
		return nil, fmt.Errorf("supersedes: %w", err)
	}
	c, err := connect()
	if err != nil {
		return nil, err
	}
	report := c.Verify(ctx, id)
	switch {
	case report.Authentic() != nil:
		return report.Authentic(), nil
	case flag == "" && base.Get("version").Exists() && base.Get("visibility").Exists():
		// A draft that spells its place out can be signed away from any registry.
		stdio.Note("the draft is not compared with the version that it supersedes: " + report.Err().Error())
		return nil, nil
	}
	return nil, connection.WriteError(fmt.Errorf("the version to supersede: %w", report.Err()))
}
