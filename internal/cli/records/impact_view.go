package records

import (
	"bufio"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/spool"
	"github.com/kedge-acdp/kedge/trust"
)

const impactCaveat = "Records that you may not find are not covered."

// An impactView prints an impact. What must wait for the end is kept on disk.
type impactView struct {
	stdio *console.Console
	out   *bufio.Writer
	form  impactForm
	kept  *spool.Spool
	err   error // of reading what was kept

	origins, descendants, artifacts int
	signers                         map[string]int
}

// An impactForm is one of the tree, DOT and JSON Lines.
type impactForm interface {
	add(trust.Dependent)
	finish(incomplete error)
}

func newImpactView(stdio *console.Console, dot bool) (*impactView, error) {
	kept, err := spool.New()
	if err != nil {
		return nil, err
	}
	v := &impactView{stdio: stdio, out: bufio.NewWriterSize(stdio.Stdout, 64<<10), kept: kept, signers: map[string]int{}}
	switch {
	case stdio.JSON:
		v.form = impactLines{v}
	case dot:
		v.form = newImpactGraph(v)
	default:
		v.form = &impactTree{impactView: v}
	}
	return v, nil
}

func (v *impactView) close() { v.kept.Close() }

func (v *impactView) add(dependent trust.Dependent) {
	if dependent.Depth == 0 {
		v.origins++
	} else {
		v.descendants++
	}
	if record := dependent.Authentic(); record != nil {
		v.signers[strings.Clone(record.Agent())]++
		for _, artifact := range artifactsOf(record) {
			if !v.has("artifact " + artifact) {
				v.kept.Add("artifact "+artifact, nil)
				v.kept.Add("artifact number "+strconv.Itoa(v.artifacts), []byte(artifact))
				v.artifacts++
			}
		}
	}
	v.form.add(dependent)
}

func artifactsOf(record *acdp.Record) (artifacts []string) {
	for _, anchor := range record.Anchors() {
		artifacts = append(artifacts, anchor.Scheme+"="+anchor.Hash)
	}
	return artifacts
}

// values yields what is kept under a key, last first.
func (v *impactView) values(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for value, err := range v.kept.Values(key) {
			if v.err = cmp.Or(v.err, err); err != nil || !yield(string(value)) {
				return
			}
		}
	}
}

func (v *impactView) has(key string) bool {
	for range v.values(key) {
		return true
	}
	return false
}

func (v *impactView) eachArtifact(visit func(artifact string)) {
	for i := range v.artifacts {
		for artifact := range v.values("artifact number " + strconv.Itoa(i)) {
			visit(artifact)
		}
	}
}

func (v *impactView) sortedSigners() []string { return slices.Sorted(maps.Keys(v.signers)) }

func (v *impactView) conclusion(incomplete error) string {
	sentence := fmt.Sprintf("Found %s of %s, with %s and %s.", console.Counted(v.descendants, "descendant"), console.Counted(v.origins, "record"),
		console.Counted(len(v.signers), "signer"), console.Counted(v.artifacts, "artifact"))
	if incomplete != nil {
		sentence += " There may be more."
	}
	return sentence + " " + impactCaveat
}

func (v *impactView) finish(incomplete error) error {
	v.form.finish(incomplete)
	if err := cmp.Or(v.err, v.kept.Err()); err != nil {
		return exit.Undecided.Because(err)
	}
	return v.out.Flush()
}

// impactLines prints each record as it is found.
type impactLines struct{ *impactView }

func (l impactLines) print(line any) { _ = console.WriteJSON(l.out, line) } // Flush has the error

func (l impactLines) add(dependent trust.Dependent) {
	line := struct {
		Kind string  `json:"kind"`
		ID   acdp.ID `json:"ctx_id"`
		*recordSummary
		Standing    trust.Standing `json:"standing"`
		Why         string         `json:"why,omitempty"`
		Depth       int            `json:"depth"`
		Via         acdp.ID        `json:"via,omitempty"`
		DerivedFrom []acdp.ID      `json:"derived_from,omitempty"`
		Artifacts   []string       `json:"artifacts,omitempty"`
	}{Kind: "record", ID: dependent.ID, Standing: trust.StandingOf(dependent.Report), Why: errorText(dependent.Err()), Depth: dependent.Depth, Via: dependent.Via}
	if record := dependent.Authentic(); record != nil {
		line.recordSummary, line.DerivedFrom, line.Artifacts = new(summarize(record)), record.DerivedFrom(), artifactsOf(record)
	}
	l.print(line)
}

func (l impactLines) finish(incomplete error) {
	for _, signer := range l.sortedSigners() {
		l.print(map[string]any{"kind": "signer", "agent_id": signer, "records": l.signers[signer]})
	}
	l.eachArtifact(func(artifact string) { l.print(map[string]any{"kind": "artifact", "artifact": artifact}) })
	l.print(map[string]any{
		"kind": "summary", "origins": l.origins, "descendants": l.descendants, "signers": len(l.signers), "artifacts": l.artifacts,
		"complete": incomplete == nil, "note": impactCaveat,
	})
}
