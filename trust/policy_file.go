package trust

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/strictjson"
)

// A PolicyHost reaches what a policy file names. client.Client.ReadPolicy has one.
type PolicyHost struct {
	Decider *Decider
	// Witnesses takes the URL of each witness by its DID, or "" where the DID gives it.
	Witnesses func(urls map[string]string, quorum int) (Witnesses, error)
	ReadList  ListReader
}

// ParsePolicy reads a gate's policy, as docs/policies.md defines it. It refuses whatever
// could be a demand that goes unheard, such as a member that is unknown, repeated, null
// or empty. Each member of host is needed only by a file that uses it.
func ParsePolicy(text []byte, host PolicyHost) (Policy, error) {
	root := strictjson.Parse(text)
	root.Allow("names", "require", "veto", "strict", "witnesses", "quorum", "trust_lists", "key_attesters")
	names := readNames(root.Optional("names"))
	policy := Policy{Names: map[string]string{}, Strict: root.Optional("strict").Bool()}
	for name, id := range names {
		policy.Names[id] = name
	}
	for _, clause := range root.Member("require").Items() {
		policy.Require = append(policy.Require, names.requirement(clause))
	}
	for _, clause := range root.Optional("veto").Items() {
		clause.Allow("type", "signers", "public")
		policy.Veto = append(policy.Veto, Veto{clause.Member("type").Text(), names.resolveAll(clause.Member("signers")), clause.Optional("public").Bool()})
	}
	policy.KeyAttesters = names.resolveAll(root.Optional("key_attesters"))
	urls, quorum := names.witnesses(root)
	pins := names.listPins(root.Optional("trust_lists"), host.ReadList)
	err := cmp.Or(root.Err(), policy.Validate())
	if err == nil && len(urls) > 0 {
		policy.Witnesses, err = host.Witnesses(urls, quorum)
	}
	if err == nil && len(pins) > 0 {
		policy.TrustLists, err = host.Decider.TrustLists(pins...)
	}
	if err != nil {
		return Policy{}, err
	}
	return policy, nil
}

// didsByName are a policy file's names.
type didsByName map[string]string

func readNames(written strictjson.Value) didsByName {
	names := didsByName{}
	for name, value := range written.Members() {
		switch id := value.Text(); {
		case name == "" || strings.HasPrefix(name, "did:"):
			value.Refuse("cannot be a name")
		case !acdp.IsDID(id):
			value.Refuse("must be a DID")
		case slices.Contains(slices.Collect(maps.Values(names)), id):
			value.Refuse("is a second name for one DID")
		default:
			names[name] = id
		}
	}
	return names
}

func (n didsByName) resolve(written strictjson.Value) string {
	if id, isNamed := n[written.Text()]; isNamed {
		return id
	}
	if !acdp.IsDID(written.Text()) {
		written.Refuse("is %q, which is neither a DID nor one of the names", written.Text())
	}
	return written.Text()
}

func (n didsByName) resolveAll(written strictjson.Value) (ids []string) {
	for _, item := range written.Items() {
		id := n.resolve(item)
		if slices.Contains(ids, id) {
			item.Refuse("repeats a signer, who can count only once")
		}
		ids = append(ids, id)
	}
	return ids
}

func (n didsByName) requirement(clause strictjson.Value) Requirement {
	clause.Allow("type", "signers", "threshold", "max_age", "metadata")
	r := Requirement{Type: clause.Member("type").Text(), Signers: n.resolveAll(clause.Member("signers")), Threshold: countIn(clause.Optional("threshold"))}
	if age := clause.Optional("max_age"); age.Exists() {
		var err error
		if r.MaxAge, err = ParseAge(age.Text()); err != nil {
			age.Refuse("%v", err)
		}
	}
	for name, value := range clause.Optional("metadata").Members() {
		if r.Metadata == nil {
			r.Metadata = map[string]any{}
		}
		r.Metadata[name] = value.JSON()
	}
	return r
}

// ParseAge reads a length of time above zero, such as 90m, 12h or 30d.
func ParseAge(text string) (time.Duration, error) {
	age, err := time.ParseDuration(text)
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		age = time.Duration(count) * 24 * time.Hour
	}
	if err != nil || age <= 0 {
		return 0, fmt.Errorf("must be a length of time such as 90m, 12h or 30d, not %q", text)
	}
	return age, nil
}

func (n didsByName) witnesses(root strictjson.Value) (urls map[string]string, needed int) {
	urls = map[string]string{}
	for _, witness := range root.Optional("witnesses").Items() {
		witness.Allow("did", "url")
		id := n.resolve(witness.Member("did"))
		if _, isRepeated := urls[id]; isRepeated {
			witness.Refuse("repeats a witness, who can count only once")
		}
		urls[id] = witness.Optional("url").Text()
	}
	quorum := root.Optional("quorum")
	if countIn(quorum) > len(urls) {
		quorum.Refuse("is more than the %d witnesses listed", len(urls))
	}
	return urls, max(countIn(quorum), 1)
}

func countIn(written strictjson.Value) int { return int(min(written.Count(), math.MaxInt32)) }
