package trust

import (
	"errors"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
)

// anchored returns the best that any anchor of a body says of an artifact.
func anchored(body canon.Value, artifact anchor.Digest) anchor.Verdict {
	if artifact.Hash == "" {
		return anchor.CannotVerify
	}
	verdict := anchor.Mismatch
	for _, written := range body.Get("anchors").Elements() {
		verdict = better(verdict, artifact.Check(written))
	}
	return verdict
}

// better keeps a match, since one is enough, and else a doubt.
func better(a, b anchor.Verdict) anchor.Verdict {
	if a == anchor.Match || b == anchor.Mismatch {
		return a
	}
	return b
}

func (p Policy) anchoredIn(body canon.Value) anchor.Verdict {
	verdict := anchor.Mismatch
	for _, artifact := range p.Artifacts {
		verdict = better(verdict, anchored(body, artifact))
	}
	return verdict
}

// checkArtifacts keeps a record about another file from passing beside one about this.
func (p Policy) checkArtifacts(record *acdp.Record) error {
	switch verdict := p.anchoredIn(record.Body()); {
	case len(p.Artifacts) == 0 || verdict == anchor.Match:
		return nil
	case verdict == anchor.CannotVerify:
		return errors.New("an artifact could not be compared with its anchors")
	}
	return refused("it anchors none of the artifacts")
}
