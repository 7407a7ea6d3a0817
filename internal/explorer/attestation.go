package explorer

import (
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/toollock"
)

// maxTools is how many tools the page of an MCP attestation shows.
const maxTools = 200

type attestationView struct {
	Server  string
	IsPart  bool   // or in a format that this release does not know
	Problem string // why the entry cannot be shown

	Instructions []string
	ToolCount    int
	Tools        []toolView
	Denied       string
	PromptCount  int // with the resource templates
	Prompts      []toolView

	Previous         acdp.ID
	PreviousProblem  string
	PreviousStanding standing
	Changes          changesView
}

type toolView struct {
	Name, Description, Definition string
	Anchor                        acdp.Anchor
	OnlyFor                       toollock.Client
}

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
	entry, err := attestation.Read(root, v.authentic)
	if err != nil {
		view.Problem = clip(explain(err), maxShortText)
		return view
	}
	view.describe(entry)
	if view.Previous = root.Supersedes(); view.Previous == "" {
		return view
	}
	v.lookUp([]acdp.ID{view.Previous})
	view.PreviousStanding = v.relative(view.Previous).Standing()
	if previous, err := v.release(view.Previous); err != nil {
		view.PreviousProblem = clip(explain(err), maxShortText)
	} else {
		view.compare(previous, entry)
	}
	return view
}

func (v *visit) release(id acdp.ID) (*toollock.Entry, error) {
	root, err := v.authentic(id)
	if err != nil {
		return nil, err
	}
	return attestation.Read(root, v.authentic)
}

// authentic also gets records that no longer stand, as the parts of an earlier
// release never do. A root names its parts by content hash.
func (v *visit) authentic(id acdp.ID) (*acdp.Record, error) {
	served, err := v.get(id)
	if err != nil {
		return nil, err
	}
	return v.source.authenticate(served)
}

func (a *attestationView) describe(entry *toollock.Entry) {
	for _, item := range entry.Items() {
		if item.Category == toollock.Instructions {
			a.Instructions = append(a.Instructions, clip(item.Definition.Text(), maxLongText))
		} else if item.Category != toollock.Tools {
			if a.PromptCount++; a.PromptCount <= maxTools {
				a.Prompts = append(a.Prompts, toolView{Name: review.Place(item.Category, item.Name), Definition: indented(item.Definition, maxLongText/2)})
			}
		}
	}
	a.Denied = clip(strings.Join(entry.Denied(), ", "), maxLongText)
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
