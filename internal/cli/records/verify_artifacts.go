package records

import (
	"context"
	"errors"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/internal/cli/console"
)

// A wantedArtifact is an --artifact, and the best that any anchor has said of it.
type wantedArtifact struct {
	Name    string         `json:"artifact"`
	Scheme  string         `json:"scheme"`
	Hash    string         `json:"content_hash,omitempty"`
	Verdict anchor.Verdict `json:"verdict"`
	Why     string         `json:"detail,omitempty"`
	digest  anchor.Digest
}

func readWantedArtifacts(ctx context.Context, stdio *console.Console, arguments []string) ([]*wantedArtifact, error) {
	var artifacts []*wantedArtifact
	for _, argument := range arguments {
		digest, err := readArtifact(ctx, stdio, argument)
		artifact := &wantedArtifact{Name: argument, Scheme: digest.Scheme, Hash: digest.Hash, digest: digest}
		if errors.Is(err, anchor.ErrCannotVerify) {
			artifact.Why = err.Error()
		} else if err != nil {
			return nil, err
		}
		artifacts = append(artifacts, artifact)
	}
	return artifacts, nil
}

// anchorUnchecked is the verdict on an anchor that no --artifact was meant for.
const anchorUnchecked anchor.Verdict = "unchecked"

// An anchorVerdict is what the artifacts make of one anchor.
type anchorVerdict struct {
	Scheme   string         `json:"scheme"`
	Hash     string         `json:"content_hash"`
	Verdict  anchor.Verdict `json:"verdict"`
	Artifact string         `json:"artifact,omitempty"`
	each     []anchor.Verdict
}

// describeAnchors compares each anchor with each artifact. An anchor is a mismatch
// only where an artifact of its scheme matches nothing in the record.
func describeAnchors(record *acdp.Record, artifacts []*wantedArtifact) []anchorVerdict {
	var anchors []anchorVerdict
	matched := make([]bool, len(artifacts))
	for _, written := range record.Body().Get("anchors").Elements() {
		verdict := anchorVerdict{Scheme: written.Get("scheme").Text(), Hash: written.Get("content_hash").Text(), Verdict: anchorUnchecked}
		for i, artifact := range artifacts {
			verdict.each = append(verdict.each, artifact.digest.Check(written))
			matched[i] = matched[i] || verdict.each[i] == anchor.Match
		}
		anchors = append(anchors, verdict)
	}
	for n, verdict := range anchors {
		decider := slices.Index(verdict.each, anchor.Match)
		for i := 0; decider < 0 && i < len(artifacts); i++ {
			if !matched[i] && artifacts[i].Scheme == verdict.Scheme {
				decider = i
			}
		}
		if decider >= 0 {
			anchors[n].Verdict, anchors[n].Artifact = verdict.each[decider], artifacts[decider].Name
		}
	}
	return anchors
}
