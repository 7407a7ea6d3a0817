package records

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/did"
)

// workloadFlags edit the workloads that a DID document lets sign without a key.
type workloadFlags struct{ own, orgWide, dropped []string }

func (f *workloadFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.own, "workload", nil, "let a CI job sign keyless: `ISSUER=SUBJECT` as in its tokens, or a SPIFFE ID (repeatable)")
	flags.StringArrayVar(&f.orgWide, "org-wide-workload", nil, "as --workload `ISSUER=SUBJECT`, which may also supersede any record and revoke keys (repeatable)")
	flags.StringArrayVar(&f.dropped, "drop-workload", nil, "remove the workload `ISSUER=SUBJECT`: what it has signed still verifies (repeatable)")
}

func (f *workloadFlags) count() int { return len(f.own) + len(f.orgWide) + len(f.dropped) }

func (f *workloadFlags) apply(document *did.Document) (*did.Document, error) {
	allow := func(orgWide bool) func(*did.Document, did.Workload) (*did.Document, error) {
		return func(d *did.Document, w did.Workload) (*did.Document, error) {
			return d.Allow(did.Grant{Workload: w, OrgWide: orgWide})
		}
	}
	seen := map[string]bool{}
	for _, flag := range []struct {
		name   string
		values []string
		edit   func(*did.Document, did.Workload) (*did.Document, error)
	}{
		{"workload", f.own, allow(false)},
		{"org-wide-workload", f.orgWide, allow(true)},
		{"drop-workload", f.dropped, (*did.Document).Disallow},
	} {
		for _, value := range flag.values {
			if seen[value] {
				return nil, fmt.Errorf("the workload %s is named twice", value)
			}
			seen[value] = true
			workload, err := did.ParseWorkload(value)
			if err == nil {
				document, err = flag.edit(document, workload)
			}
			if err != nil {
				return nil, fmt.Errorf("--%s: %w", flag.name, err)
			}
		}
	}
	return document, nil
}
