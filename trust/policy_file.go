package trust

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/strictjson"
)

// A PolicyFile is a gate's policy as docs/policies.md defines it. Part of it names things
// to reach, so client.Client.ReadPolicy makes a Policy of it.
type PolicyFile struct {
	policy Policy
	// Witnesses has the URL of each witness by its DID, or "" where the DID gives it.
	Witnesses map[string]string
	Quorum    int
}

// Policy returns the file's policy, given its witnesses. It fails if the file names some
// and none are given.
func (f *PolicyFile) Policy(witnesses Witnesses) (Policy, error) {
	if len(f.Witnesses) > 0 && witnesses == nil {
		return Policy{}, errors.New("the policy names witnesses, and nothing can ask them")
	}
	policy := f.policy
	policy.Witnesses = witnesses
	return policy, nil
}

// ParsePolicy reads a policy file: JSON with comments. It refuses whatever could be a
// demand that goes unheard, such as a member that is unknown, repeated, null or empty.
func ParsePolicy(text []byte) (*PolicyFile, error) {
	root := strictjson.Parse(text)
	root.Allow("names", "require", "veto", "witnesses", "quorum")
	names := readNames(root.Optional("names"))
	file := &PolicyFile{policy: Policy{Names: map[string]string{}}}
	for name, id := range names {
		file.policy.Names[id] = name
	}
	for _, clause := range root.Member("require").Items() {
		file.policy.Require = append(file.policy.Require, names.requirement(clause))
	}
	for _, clause := range root.Optional("veto").Items() {
		clause.Allow("type", "signers", "public")
		file.policy.Veto = append(file.policy.Veto, Veto{clause.Member("type").Text(), names.resolveAll(clause.Member("signers")), clause.Optional("public").Bool()})
	}
	file.readWitnesses(root, names)
	if err := root.Err(); err != nil {
		return nil, err
	}
	return file, file.policy.Validate()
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
	r := Requirement{Type: clause.Member("type").Text(), Signers: n.resolveAll(clause.Member("signers")), Threshold: clause.Optional("threshold").Count()}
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

func (f *PolicyFile) readWitnesses(root strictjson.Value, names didsByName) {
	f.Witnesses = map[string]string{}
	for _, witness := range root.Optional("witnesses").Items() {
		witness.Allow("did", "url")
		id := names.resolve(witness.Member("did"))
		if _, isRepeated := f.Witnesses[id]; isRepeated {
			witness.Refuse("repeats a witness, who can count only once")
		}
		f.Witnesses[id] = witness.Optional("url").Text()
	}
	quorum := root.Optional("quorum")
	if f.Quorum = max(quorum.Count(), 1); quorum.Count() > len(f.Witnesses) {
		quorum.Refuse("is more than the %d witnesses listed", len(f.Witnesses))
	}
}
