package mcp

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
	"github.com/kedge-acdp/kedge/toollock"
)

// installAttestations are the attestations that install hands out, one to each server.
type installAttestations struct {
	references []string
	renamed    bool

	byServer map[string]string          // the references, by the name in the lock
	entries  map[string]*toollock.Entry // by reference
}

// register turns the guard's --attestation into one that can be repeated.
func (a *installAttestations) register(flags *pflag.FlagSet) {
	repeatable := pflag.NewFlagSet("", pflag.ContinueOnError)
	repeatable.StringArrayVar(&a.references, "attestation", nil, "take a server's approvals from the attestation with this `ID`, which says which server")
	*flags.Lookup("attestation") = *repeatable.Lookup("attestation")
	flags.BoolVar(&a.renamed, "renamed", false, "use the attestation although its signer has another name for the server")
	a.byServer, a.entries = map[string]string{}, map[string]*toollock.Entry{}
}

// matchAttestations finds the entry of each attestation.
func (i *installer) matchAttestations(entries []*mcpconfig.Server) error {
	a := &i.attestations
	if a.renamed && (len(a.references) != 1 || len(entries) != 1) {
		return exit.WithFix(errors.New("--renamed is about one --attestation and one server"), "name that server after --config FILE")
	}
	for _, reference := range a.references {
		server, err := i.fetchAttestation(attestationFlags{reference, i.flags.attested.signers})
		switch {
		case err != nil:
			return err
		case a.renamed:
			server = lockName(entries[0])
		case a.byServer[server] != "":
			return fmt.Errorf("two attestations are for %q: pass one", server)
		case !slices.ContainsFunc(entries, func(entry *mcpconfig.Server) bool { return lockName(entry) == server }):
			return exit.WithFix(fmt.Errorf("%s attests the server %q, which is not among those to guard", reference, server),
				"if it is the same server under another name, name that entry alone and pass --renamed")
		}
		a.byServer[server] = reference
	}
	return nil
}

func (i *installer) fetchAttestation(flags attestationFlags) (server string, err error) {
	follower, err := followAttestation(flags, i.conn.QuietClient)
	if err != nil {
		return "", err
	}
	i.attestations.entries[flags.reference], err = follower.Fetch(i.cmd.Context())
	return follower.Server(), connection.ReadError(err)
}

// givenFor returns the given options, with only the attestation that is for this entry.
func (i *installer) givenFor(entry *mcpconfig.Server) (mcpconfig.Options, error) {
	switch reference := i.attestations.byServer[lockName(entry)]; {
	case len(i.attestations.references) == 0:
		return i.given, nil
	case reference != "":
		return i.given.With(option("attestation", reference)), nil
	case entry.Guard() == nil:
		return nil, errors.New("none of the attestations is for it")
	}
	return i.given.Without(approvalFlags...), nil
}

// withOwnTools leaves out the tools of other servers, which a guard
// on an attestation could not tell from mistyped ones.
func (i *installer) withOwnTools(options mcpconfig.Options) (mcpconfig.Options, error) {
	namesTool := func(o mcpconfig.Option) bool {
		return (o.Name == "embed" || o.Name == "fail-closed") && o.Value != recorder.AllTools
	}
	reference := options.Get("attestation")
	if reference == "" || !slices.ContainsFunc(i.given, namesTool) && !slices.Contains(i.attestations.references, reference) {
		return options, nil
	}
	if i.attestations.entries[reference] == nil {
		if _, err := i.fetchAttestation(attestationFlags{reference, options.All("signer")}); err != nil {
			return nil, err
		}
	}
	attested := i.attestations.entries[reference]
	return slices.DeleteFunc(options, func(o mcpconfig.Option) bool { return namesTool(o) && len(attested.Named(o.Value)) == 0 }), nil
}
