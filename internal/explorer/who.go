package explorer

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/registry"
)

const (
	maxVouchers     = 50 // records that one answer verifies
	maxOtherSchemes = 5
)

type whoPage struct {
	Form    url.Values
	Problem string
	Answer  *whoAnswer // nil before a question
}

type whoAnswer struct {
	Artifact           anchor.Digest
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
	query := registry.Query{
		AnchorHash: artifact.Hash, AnchorScheme: artifact.Scheme, Type: kind, Agent: signer,
		Status: registry.AnyStatus, Limit: maxVouchers,
	}
	found, err := v.search(query)
	if err != nil {
		return nil, err
	}
	answer := &whoAnswer{Artifact: artifact, HasMore: found.Next != "", IsDecisive: kind != "" && signer != "", Command: v.whoCommand(query)}
	v.examine(answer, found.Matches)
	answer.OtherSchemes = v.otherSchemes(artifact)
	return answer, nil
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

// examine verifies the records, and lets package client say which of them count.
func (v *visit) examine(answer *whoAnswer, matches []entry) {
	reports := make([]*acdp.Report, len(matches))
	for i, match := range matches {
		reports[i] = v.verifyID(match.ID())
	}
	verdict := client.NewAnswer(reports)
	answer.Signers, answer.Undecided = len(verdict.Signers()), verdict.Incomplete != nil
	counts := map[acdp.ID]bool{}
	for _, voucher := range slices.Concat(verdict.Lineages...) {
		counts[voucher.Record.ID()] = voucher.Err == nil
	}
	for i, match := range matches {
		c := newCard(match, standingOf(reports[i]))
		c.ShowsWholeSigner = true // the signer is the answer
		if counts[c.ID] {
			answer.Standing = append(answer.Standing, c)
			continue
		}
		if c.Standing.IsActive() {
			c.Standing = replayed
		}
		answer.Lapsed = append(answer.Lapsed, c)
	}
}

func (v *visit) whoCommand(query registry.Query) command {
	words := []string{"who", strings.TrimPrefix(query.AnchorScheme+"="+query.AnchorHash, anchor.File{}.Name()+"=")}
	if query.Type != "" {
		words = append(words, "--type", query.Type)
	}
	if query.Agent != "" {
		words = append(words, "--signer", query.Agent)
	}
	return v.command(words...)
}
