package web

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"unicode"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/attestation"
	"github.com/kedge-acdp/kedge/toollock"
)

// How much of an MCP attestation its page shows.
const (
	maxTools   = 200
	maxChanges = 100
	// diffContext is how many unchanged characters stand on each side of a change.
	diffContext = 160
)

type attestationView struct {
	Server  string
	IsPart  bool   // or in a format that this release does not know
	Problem string // why the entry cannot be shown
	// HasRetractedPart is set where the root is active, and yet approves nothing.
	HasRetractedPart bool

	Instructions []string
	ToolCount    int
	Tools        []toolView

	Previous        acdp.ID
	PreviousProblem string
	ChangeCount     int
	Changes         []changeView
}

type toolView struct {
	Name, Description, Definition string
	Anchor                        acdp.Anchor
	OnlyFor                       toollock.Client
}

type changeView struct {
	Kind        toollock.Kind
	Tool, Field string
	OnlyFor     toollock.Client
	Old, New    *excerpt
}

// An excerpt is one side of a change: what differs, between what does not.
type excerpt struct{ Before, Changed, After string }

// attestation returns nil unless the record is an authentic MCP attestation.
func (v *visit) attestation(report *acdp.Report) *attestationView {
	root := report.Authentic()
	if root == nil || root.Type() != attestation.Type {
		return nil
	}
	view := &attestationView{Server: clip(attestation.Server(root), maxShortText), IsPart: !attestation.IsRoot(root)}
	if view.IsPart {
		return view
	}
	parts := &authenticRecords{visit: v}
	entry, err := attestation.Read(v.ctx, parts, root)
	if err != nil {
		view.Problem = clip(explain(err), maxShortText)
		return view
	}
	view.HasRetractedPart = parts.sawRetracted && root.IsCurrent()
	view.describe(entry)
	if view.Previous = root.Supersedes(); view.Previous == "" {
		return view
	}
	if previous, err := v.release(view.Previous); err != nil {
		view.PreviousProblem = clip(explain(err), maxShortText)
	} else {
		view.compare(previous, entry)
	}
	return view
}

func (v *visit) release(id acdp.ID) (*toollock.Entry, error) {
	records := &authenticRecords{visit: v}
	root, err := records.Get(v.ctx, id)
	if err != nil {
		return nil, err
	}
	return attestation.Read(v.ctx, records, root)
}

// authenticRecords also gets records that no longer stand, as the parts of an
// earlier release never do. A root names its parts by content hash.
type authenticRecords struct {
	*visit
	sawRetracted bool
}

func (r *authenticRecords) Get(ctx context.Context, id acdp.ID) (*acdp.Record, error) {
	served, err := r.get(id)
	if err != nil {
		return nil, err
	}
	r.sawRetracted = r.sawRetracted || served.Status == acdp.Retracted
	return r.verifier.Authenticate(ctx, served.Unverified).Record()
}

func (a *attestationView) describe(entry *toollock.Entry) {
	for _, client := range []toollock.Client{toollock.Minimal, toollock.Full} {
		if instructions := entry.View(client).Instructions; instructions != "" {
			a.Instructions = append(a.Instructions, clip(instructions, maxLongText))
		}
	}
	a.Instructions = slices.Compact(a.Instructions)
	tools := entry.Tools()
	a.ToolCount = len(tools)
	for _, tool := range tools[:min(len(tools), maxTools)] {
		a.Tools = append(a.Tools, toolView{
			Name: clip(tool.Name, maxShortText), Description: clip(tool.Definition.Get("description").Text(), maxShortText),
			Definition: indented(tool.Definition, maxLongText/2), Anchor: attestation.ToolAnchors(tool)[0], OnlyFor: onlyOne(tool.Clients),
		})
	}
}

func onlyOne(clients []toollock.Client) toollock.Client {
	if len(clients) == 1 {
		return clients[0]
	}
	return ""
}

var severities = []toollock.Severity{toollock.High, toollock.Medium, toollock.Low}

// compare puts the gravest changes first, so that slight ones cannot crowd them out.
func (a *attestationView) compare(previous, current *toollock.Entry) {
	changes := toollock.Diff(previous, current)
	slices.SortStableFunc(changes, func(x, y toollock.Change) int {
		return cmp.Compare(slices.Index(severities, x.Kind.Severity()), slices.Index(severities, y.Kind.Severity()))
	})
	a.ChangeCount = len(changes)
	for _, change := range changes[:min(len(changes), maxChanges)] {
		view := changeView{
			Kind: change.Kind, Tool: clip(change.Tool, maxShortText), Field: clip(change.Field(), maxShortText), OnlyFor: onlyOne(change.Clients),
		}
		if change.Kind != toollock.ToolRemoved {
			view.Old, view.New = excerpts(change.Old, change.New)
		}
		a.Changes = append(a.Changes, view)
	}
}

// excerpts returns nil for a side that is missing.
func excerpts(oldValue, newValue canon.Value) (before, after *excerpt) {
	switch {
	case !oldValue.Exists():
		return nil, &excerpt{Changed: indented(newValue, maxLongText/2)}
	case !newValue.Exists():
		return &excerpt{Changed: indented(oldValue, maxLongText/2)}, nil
	}
	a, b := []rune(oldValue.Text()), []rune(newValue.Text())
	if len(a) == 0 || len(b) == 0 {
		a, b = bytes.Runes(oldValue.Raw()), bytes.Runes(newValue.Raw())
	}
	head, tail := commonEnds(a, b)
	return excerptOf(a, head, len(a)-tail), excerptOf(b, head, len(b)-tail)
}

func excerptOf(text []rune, start, end int) *excerpt {
	from, to := max(start-diffContext, 0), min(end+diffContext, len(text))
	e := &excerpt{string(text[from:start]), clip(string(text[start:end]), maxLongText/2), string(text[end:to])}
	if from > 0 {
		e.Before = "…" + e.Before
	}
	if to < len(text) {
		e.After += "…"
	}
	return e
}

// commonEnds returns how much two texts share at each end, in whole words.
func commonEnds(a, b []rune) (head, tail int) {
	shorter := min(len(a), len(b))
	for i := 1; i <= shorter && a[i-1] == b[i-1]; i++ {
		if !splitsWord(a, i) && !splitsWord(b, i) {
			head = i
		}
	}
	for i := 1; i <= shorter-head && a[len(a)-i] == b[len(b)-i]; i++ {
		if !splitsWord(a, len(a)-i) && !splitsWord(b, len(b)-i) {
			tail = i
		}
	}
	return head, tail
}

func splitsWord(text []rune, at int) bool {
	isInWord := func(r rune) bool { return unicode.In(r, unicode.Latin, unicode.Digit) }
	return 0 < at && at < len(text) && isInWord(text[at-1]) && isInWord(text[at])
}
