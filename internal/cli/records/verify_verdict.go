package records

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

// A recordVerdict is all that verify says of one record. It shows the record's
// own fields only if the record is authentic.
type recordVerdict struct {
	Source      string           `json:"source"`
	Verdict     acdp.Outcome     `json:"verdict"`
	Authentic   bool             `json:"authentic"`
	ID          acdp.ID          `json:"ctx_id,omitempty"`
	Signer      string           `json:"signer,omitempty"`
	Title       string           `json:"title,omitempty"`
	ContentHash string           `json:"content_hash,omitempty"`
	Status      acdp.Status      `json:"status,omitempty"`
	Key         acdp.KeyStanding `json:"key_revocation,omitempty"`
	Checks      []checkVerdict   `json:"checks"`
	Anchors     []anchorVerdict  `json:"anchors,omitempty"`

	checked    []trust.Checked
	code       exit.Code
	standing   trust.Standing
	cause      error // of the worst check
	unreadable error
	text       []byte // as printed
	conclusion string // only of a bundle, whose text has no place for it
}

type checkVerdict struct {
	Stage   acdp.Stage   `json:"stage"`
	Outcome acdp.Outcome `json:"outcome"`
	Code    acdp.Code    `json:"code,omitempty"`
	Detail  string       `json:"detail,omitempty"`
}

func (r *recordVerdict) fill(report *acdp.Report) {
	r.cause = report.Err()
	r.Verdict, r.code = acdp.OutcomeOf(r.cause), exit.ForVerdict(r.cause)
	r.standing = trust.StandingOf(report)
	r.Key, _ = report.Revocation()
	checks := report.Checks()
	r.Checks = make([]checkVerdict, len(checks))
	for i, check := range checks {
		r.Checks[i] = checkVerdict{check.Stage, check.Outcome, acdp.CodeOf(check.Err), check.Detail}
	}
	if record := report.Authentic(); record != nil {
		r.Authentic, r.ID, r.Signer, r.Title = true, record.ID(), record.Agent(), record.Title()
		r.ContentHash, r.Status = record.ContentHash(), record.Status()
	}
}

func (r *recordVerdict) failsOnly(stage acdp.Stage) bool {
	return !slices.ContainsFunc(r.Checks, func(check checkVerdict) bool {
		return check.Stage != stage && (check.Outcome == acdp.Failed || check.Outcome == acdp.Undecided)
	})
}

// render runs on the workers, so that printing holds no core up.
func (v *verifyRun) render(r *recordVerdict, oneOfMany bool) []byte {
	var text bytes.Buffer
	switch {
	case v.stdio.JSON:
		_ = console.WriteJSON(&text, r) // of strings, to memory
	case oneOfMany && r.code == exit.Yes && !v.verbose:
		word := string(acdp.Passed)
		if r.Status == acdp.Superseded || r.Status == acdp.Expired {
			word = string(r.Status)
		}
		fmt.Fprintf(&text, "%s  %s  %s  %s\n", v.stdio.PaintVerdict(word), terminal.Safe(cmp.Or(string(r.ID), r.Source)), r.Signer, terminal.Safe(r.Title))
	default:
		v.renderChecks(&text, r)
	}
	return text.Bytes()
}

func (v *verifyRun) renderChecks(text *bytes.Buffer, r *recordVerdict) {
	line := func(label, content string) {
		fmt.Fprintf(text, "  %-14s %s\n", label, strings.TrimRight(content, " "))
	}
	verdictLine := func(label, word, detail string) {
		line(label, v.stdio.PaintVerdict(word)+strings.Repeat(" ", max(10-len(word), 0)+1)+terminal.Safe(detail))
	}
	fmt.Fprintln(text, v.stdio.Stdout.Paint(terminal.Strong, terminal.Safe(r.Source)))
	if r.ID != "" && string(r.ID) != r.Source {
		line("ctx_id", string(r.ID))
	}
	if r.Authentic {
		line("title", terminal.Safe(r.Title))
		line("signer", r.Signer)
	}
	for _, check := range r.Checks {
		word, detail := string(check.Outcome), check.Detail
		if check.Stage == acdp.StageStatus && check.Outcome == acdp.Passed {
			word, detail, _ = strings.Cut(detail, " ")
		}
		verdictLine(strings.ReplaceAll(string(check.Stage), "_", " "), word, detail)
	}
	for i, a := range r.Anchors {
		verdictLine(fmt.Sprintf("anchor %d", i+1), string(a.Verdict), a.Scheme+"="+a.Hash+"  "+a.Artifact)
	}
	text.WriteByte('\n')
}
