package explorer

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/trust"
)

const (
	maxShownRecords = 50 // of each kind in an answer
	maxOtherSchemes = 5
)

type whoPage struct {
	Form    url.Values
	Problem string
	Answer  *whoAnswer // nil before a question
}

// A whoAnswer is the gate's verdict, with the question that it answers.
type whoAnswer struct {
	Artifact anchor.Digest
	Type     string
	Asked    []string // the signers

	Verdict          trust.Verdict
	Signers          int // distinct ones, of Standing
	Standing, Lapsed []*card
	HasMore          bool
	Doubt            string   // why a record may have been missed
	OtherSchemes     []string // under which the same digest is anchored
	Command          command
}

// IsDecisive reports whether the question names a signer and a type.
func (a *whoAnswer) IsDecisive() bool { return a.Type != "" && len(a.Asked) > 0 }

// Tone is the class that colours the verdict. Anyone can cause a yes that is not decisive.
func (a *whoAnswer) Tone() string {
	switch {
	case a.Verdict == trust.No:
		return "bad"
	case a.Verdict != trust.Yes:
		return "warn"
	case a.IsDecisive():
		return "good"
	}
	return "found"
}

func (v *visit) who() (page, error) {
	who := &whoPage{Form: v.request.URL.Query()}
	p := page{template: "who", Title: "Who vouched for this file?", Content: who}
	field := func(name string) string { return strings.TrimSpace(who.Form.Get(name)) }
	if field("artifact") == "" {
		return p, nil
	}
	artifact, err := parseArtifact(field("artifact"))
	if err == nil {
		who.Answer, err = v.answer(artifact, field("type"), field("signer"))
	}
	if err != nil {
		p.status, who.Problem = http.StatusBadRequest, explain(err)
	}
	return p, nil
}

// digestForms are [SCHEME=][sha256:]HEX, a line of sha256sum, and one of BSD's sha256 or of openssl.
var digestForms = regexp.MustCompile(`(?i)^(?:\\?SHA2?-?256 ?\(.*\) ?= |([^\s=]+)=|\\)?(?:sha256:)?([0-9a-f]{64})(?:\s+\S.*)?$`)

func parseArtifact(text string) (anchor.Digest, error) {
	parts := digestForms.FindStringSubmatch(text)
	if parts == nil {
		return anchor.Digest{}, unusable("a digest is 64 hex digits, alone or after sha256:, with an optional scheme such as kedge.json= in front")
	}
	return anchor.ParseDigest(cmp.Or(parts[1], anchor.File{}.Name()), "sha256:"+parts[2])
}

func (v *visit) answer(artifact anchor.Digest, kind, signer string) (*whoAnswer, error) {
	policy := trust.SignedBy(strings.Fields(strings.ReplaceAll(signer, ",", " "))...)
	policy.Type, policy.Artifacts = kind, []anchor.Digest{artifact}
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	answer := &whoAnswer{Artifact: artifact, Type: kind, Asked: policy.Signers, Command: v.whoCommand(policy)}
	answer.show(v.source.decider().Gate(v.ctx, policy))
	answer.OtherSchemes = v.otherSchemes(artifact)
	for _, c := range slices.Concat(answer.Standing, answer.Lapsed) {
		c.SignerPath = withParameters(whoPath, v.request.URL.Query(), "signer", c.Signer)
	}
	return answer, nil
}

func (a *whoAnswer) show(decision *trust.Decision) {
	a.Verdict, a.Signers = decision.Verdict(), len(decision.Signers())
	if err := decision.Incomplete(); err != nil {
		a.Doubt = explain(err)
	}
	for _, result := range slices.Backward(decision.Results()) {
		list := &a.Lapsed
		if result.Err() == nil {
			list = &a.Standing
		}
		if len(*list) == maxShownRecords {
			a.HasMore = true
			continue
		}
		c := newCard(result.Authentic(), standingOf(result.Report))
		c.ShowsWholeSigner = true // the signer is the answer
		*list = append(*list, c)
	}
}

func (v *visit) otherSchemes(artifact anchor.Digest) (schemes []string) {
	found, _ := v.search(registry.Query{AnchorHash: artifact.Hash, Status: registry.AnyStatus, Limit: recordsPerPage})
	for _, match := range found.Matches {
		for _, a := range match.Anchors() {
			if a.Hash == artifact.Hash && a.Scheme != artifact.Scheme && !slices.Contains(schemes, a.Scheme) && len(schemes) < maxOtherSchemes {
				schemes = append(schemes, a.Scheme)
			}
		}
	}
	return schemes
}

func (v *visit) whoCommand(policy trust.Policy) command {
	artifact := policy.Artifacts[0]
	words := []string{"who", strings.TrimPrefix(artifact.Scheme+"="+artifact.Hash, anchor.File{}.Name()+"=")}
	if policy.Type != "" {
		words = append(words, "--type", policy.Type)
	}
	for _, signer := range policy.Signers {
		words = append(words, "--signer", signer)
	}
	if policy.Type != "" && !policy.AnySigner {
		words = append(words, "--threshold", "1")
	}
	return v.command(words...)
}
