// Package attest publishes a server's lock entry as an attestation.
package attest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/toollock"
	"github.com/kedge-acdp/kedge/trust"
)

// A Release is a server's lock entry, to be attested.
type Release struct {
	Name       string
	Entry      *toollock.Entry
	Visibility acdp.Visibility
	Audience   []string
	// Supersedes is by default the signer's latest attestation of Name.
	Supersedes acdp.ID
}

// Attested is the root that stands for a Release.
type Attested struct {
	ID         acdp.ID
	Lineage    acdp.LineageID
	Version    int64
	Supersedes acdp.ID
	Parts      int
	Unchanged  bool // the latest attestation already said this
}

// A Publisher attests releases to the client's registry, logged in as Signer.
type Publisher struct {
	Client *client.Client
	Signer *did.Signer
	// Progress, if set, is told of each part that has been published.
	Progress func(done, total int)
}

// Publish attests a release. After an error it can be repeated, and finishes the work.
func (p Publisher) Publish(ctx context.Context, release Release) (*Attested, error) {
	previous, stands, err := p.previous(ctx, release)
	if err != nil {
		return nil, err
	}
	text := release.Entry.Canonical()
	lock := attestation.LockAnchor(text)
	if stands && p.saysTheSame(previous, release, lock) {
		attested := &Attested{previous.ID(), previous.Lineage(), previous.Version(), previous.Supersedes(), len(attestation.Parts(previous)), true}
		return attested, p.retirePartsOf(ctx, attested.Supersedes)
	}

	anchors := append([]acdp.Anchor{lock}, attestation.ToolAnchors(release.Entry.Tools()...)...)
	root := release.draft("", map[string]any{"format": attestation.WholeFormat}, anchors[:min(len(anchors), acdp.MaxAnchors)])
	root.DataRefs = []acdp.DataRef{} // until the parts are out
	root.Tags, root.Supersedes = []string{trail.ServerTag(release.Name)}, previous
	attested := &Attested{}
	if previous != nil {
		attested.Supersedes = previous.ID()
	}
	if _, err := root.Sign(p.Signer); err != nil {
		return nil, err // before any part is out
	}
	if len(text) > acdp.MaxEmbeddedBytes || len(anchors) > acdp.MaxAnchors {
		parts, err := release.split(text, anchors[len(root.Anchors):], lock.Hash, attested.Supersedes)
		if err != nil {
			return nil, err
		}
		if text, err = p.publishParts(ctx, parts); err != nil {
			return nil, err
		}
		root.Metadata, attested.Parts = map[string]any{"format": attestation.SplitFormat, "server": release.Name}, len(parts)
	}
	root.DataRefs = []acdp.DataRef{{Format: "json", Encoding: "json", Embedded: text}}
	published, _, err := p.publish(ctx, root)
	if err != nil {
		return nil, err
	}
	attested.ID, attested.Lineage, attested.Version = published.ID, published.Lineage, published.Version
	return attested, p.retirePartsOf(ctx, attested.Supersedes)
}

func (r Release) draft(titleSuffix string, metadata map[string]any, anchors []acdp.Anchor) acdp.Draft {
	metadata["server"] = r.Name
	return acdp.Draft{
		Type: attestation.Type, Title: title(r.Name, titleSuffix), Metadata: metadata, Anchors: anchors,
		Visibility: r.Visibility, Audience: append([]string{}, r.Audience...),
	}
}

// split spreads text and anchors evenly over as few parts as hold them.
func (r Release) split(text []byte, anchors []acdp.Anchor, lockHash string, after acdp.ID) ([]acdp.Draft, error) {
	const room = acdp.MaxEmbeddedBytes - utf8.UTFMax
	count := max(divideUp(len(text), room), divideUp(len(anchors), acdp.MaxAnchors))
	if count > attestation.MaxParts {
		return nil, fmt.Errorf("the entry needs %d records, past the limit of %d for one attestation", count, attestation.MaxParts)
	}
	boundary := func(i int) int {
		at := len(text) * i / count
		for at < len(text) && !utf8.RuneStart(text[at]) {
			at++
		}
		return at
	}
	parts := make([]acdp.Draft, count)
	for i := range parts {
		// With "after", no later release has a part equal to one that was retired.
		metadata := map[string]any{"format": attestation.PartFormat, "lock": lockHash, "part": i + 1, "parts": count, "after": after}
		parts[i] = r.draft(fmt.Sprintf("(part %d of %d)", i+1, count), metadata, anchors[len(anchors)*i/count:len(anchors)*(i+1)/count])
		parts[i].DataRefs = []acdp.DataRef{{Encoding: "utf8", Embedded: text[boundary(i):boundary(i+1)]}}
	}
	return parts, nil
}

func divideUp(n, by int) int { return (n + by - 1) / by }

// publishParts returns the list that the root embeds.
func (p Publisher) publishParts(ctx context.Context, parts []acdp.Draft) ([]byte, error) {
	var list []any
	for i, part := range parts {
		published, contentHash, err := p.publish(ctx, part)
		if err != nil {
			return nil, fmt.Errorf("part %d of %d: %w", i+1, len(parts), err)
		}
		list = append(list, map[string]any{"ctx_id": published.ID, "content_hash": contentHash})
		if p.Progress != nil {
			p.Progress(i+1, len(parts))
		}
	}
	return canon.Marshal(map[string]any{"parts": list})
}

func (p Publisher) publish(ctx context.Context, draft acdp.Draft) (published *client.Published, contentHash string, err error) {
	request, err := draft.Sign(p.Signer)
	if err != nil {
		return nil, "", err
	}
	published, err = p.Client.Publish(ctx, request)
	return published, request.ContentHash(), err
}

// previous returns the root to supersede, or nil, and whether it still stands.
func (p Publisher) previous(ctx context.Context, release Release) (record *acdp.Record, stands bool, err error) {
	var reports []*acdp.Report
	if release.Supersedes != "" {
		reports = append(reports, p.Client.Verify(ctx, release.Supersedes))
	} else if reports, err = p.search(ctx, release.Name); err != nil || len(reports) == 0 {
		return nil, false, err
	}
	for _, report := range reports {
		if report.Authentic() == nil {
			return nil, false, report.Err()
		}
	}
	// Anyone can publish a signed first version again, and so start a second lineage.
	// The real one is the longer, or else the older.
	latest := slices.MaxFunc(reports, func(a, b *acdp.Report) int {
		x, y := a.Authentic(), b.Authentic()
		return cmp.Or(cmp.Compare(x.Version(), y.Version()), y.CreatedAt().Compare(x.CreatedAt()))
	})
	record = latest.Authentic()
	if !attestation.IsRoot(record) {
		return nil, false, fmt.Errorf("%s is not the root of an attestation", record.ID())
	}
	if trust.VerdictOf(latest.Err()) == trust.Undecided {
		return nil, false, latest.Err()
	}
	return record, latest.Err() == nil && record.IsCurrent(), nil
}

func (p Publisher) search(ctx context.Context, name string) (reports []*acdp.Report, err error) {
	for _, status := range []acdp.Status{acdp.Active, acdp.Retracted} {
		query := client.Query{Type: attestation.Type, Agent: p.Signer.DID(), Tags: []string{trail.ServerTag(name)}, Status: status}
		for result, err := range p.Client.Search(ctx, query) {
			if err == nil {
				err = result.Check(trust.StageRetrieval).Err
			}
			if err != nil {
				return nil, fmt.Errorf("looking for an earlier attestation: %w", err)
			}
			reports = append(reports, result.Report)
		}
	}
	return reports, nil
}

func (p Publisher) saysTheSame(root *acdp.Record, release Release, lock acdp.Anchor) bool {
	return root.HasAnchor(lock.Scheme, lock.Hash) && root.Agent() == p.Signer.DID() &&
		root.Visibility() == release.Visibility && slices.Equal(root.Audience(), release.Audience)
}

// retirePartsOf retracts the parts of a superseded root. To a reader that knows
// nothing of parts, they would go on vouching for the tools that they anchor.
func (p Publisher) retirePartsOf(ctx context.Context, id acdp.ID) error {
	if id == "" {
		return nil
	}
	report := p.Client.Verify(ctx, id)
	if report.Authentic() == nil {
		return fmt.Errorf("the new attestation stands, but the one before it cannot be read: %w", report.Err())
	}
	for _, part := range attestation.Parts(report.Authentic()) {
		if _, err := p.Client.Retract(ctx, p.Signer, part.ID, "part of a superseded attestation"); err != nil {
			return fmt.Errorf("the new attestation stands, but the one before it is not fully retired: part %s: %w", part.ID, err)
		}
	}
	return nil
}

func title(name, suffix string) string {
	return strings.TrimSpace(fmt.Sprintf("MCP attestation: %.200s %s", name, suffix))
}
