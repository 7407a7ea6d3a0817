package explorer

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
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

type whoAnswer struct {
	Artifact           anchor.Digest
	Verdict            trust.Verdict
	Signers            int // distinct ones, of Standing
	Standing, Lapsed   []*card
	HasMore, Undecided bool
	IsDecisive         bool     // the question names a signer and a type
	OtherSchemes       []string // under which the same digest is anchored
	Command            command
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

// parseArtifact reads [SCHEME=][sha256:]HEX, so what sha256sum prints will do.
func parseArtifact(text string) (anchor.Digest, error) {
	scheme, hash, hasScheme := strings.Cut(text, "=")
	if !hasScheme {
		scheme, hash = anchor.File{}.Name(), text
	}
	digest, err := anchor.ParseDigest(scheme, "sha256:"+strings.TrimPrefix(hash, "sha256:"))
	if err != nil {
		return digest, acdp.Errorf(acdp.SchemaViolation, "a digest is sha256: and 64 hex digits, after an optional scheme such as kedge.json=")
	}
	return digest, nil
}

func (v *visit) answer(artifact anchor.Digest, kind, signer string) (*whoAnswer, error) {
	policy := trust.SignedBy(strings.Fields(signer)...)
	policy.Type, policy.Artifacts = kind, []anchor.Digest{artifact}
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	answer := &whoAnswer{Artifact: artifact, IsDecisive: kind != "" && signer != "", Command: v.whoCommand(policy), OtherSchemes: v.otherSchemes(artifact)}
	answer.show(v.decider.Gate(v.ctx, policy))
	return answer, nil
}

func (a *whoAnswer) show(decision *trust.Decision) {
	a.Verdict, a.Signers, a.Undecided = decision.Verdict(), len(decision.Signers()), decision.Incomplete() != nil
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
	return v.command(words...)
}
