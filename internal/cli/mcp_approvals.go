package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/mcp/attestation"
	"github.com/kedge-acdp/kedge/toollock"
)

// mcpAttestationFlags take approvals from a registry instead of the lock.
type mcpAttestationFlags struct {
	reference string
	signers   []string
}

func (f *mcpAttestationFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.reference, "attestation", "", "take approvals from the newest version of the attestation with this `ID`")
	cmd.Flags().StringArrayVar(&f.signers, "signer", nil, "the `DID` that must have signed the attestation (repeatable: any of them)")
}

func (f *mcpAttestationFlags) check(cmd *cobra.Command) error {
	switch {
	case (f.reference == "") != (len(f.signers) == 0):
		return withFix(errors.New("--attestation and --signer go together"), "anyone can publish an attestation, so name whom you trust")
	case f.reference != "" && cmd.Flags().Changed("lock"):
		return errors.New("choose one of --attestation and --lock")
	}
	return checkDIDFlag("signer", f.signers...)
}

func (a *app) followAttestation(flags mcpAttestationFlags, login func() (*did.Signer, error)) (*attestation.Follower, error) {
	ref, err := parseReference(flags.reference)
	if err != nil {
		return nil, err
	}
	c, err := a.newClient(login)
	return &attestation.Follower{Client: c, Signers: flags.signers, ID: ref.id, Lineage: ref.lineage}, err
}

func (a *app) readAttestedEntry(ctx context.Context, flags mcpAttestationFlags) (*toollock.Entry, error) {
	follower, err := a.followAttestation(flags, a.signer)
	if err != nil {
		return nil, err
	}
	entry, err := follower.Fetch(ctx)
	return entry, a.attestationError(err)
}

func (a *app) attestationError(err error) error {
	if err == nil || attestation.IsOutage(err) {
		return a.readError(err)
	}
	return exitNo.because(err)
}

// followMCPLock returns a function that reads a server's entry, again only when
// the file has changed.
func (a *app) followMCPLock(path, name string) func(context.Context) (*toollock.Entry, error) {
	var (
		entry *toollock.Entry
		seen  os.FileInfo
	)
	return func(context.Context) (*toollock.Entry, error) {
		now, err := os.Stat(path)
		if err != nil || entry == nil || seen == nil || !os.SameFile(seen, now) || !seen.ModTime().Equal(now.ModTime()) || seen.Size() != now.Size() {
			seen = now
			entry, err = a.readPinnedMCPEntry(path, name)
		}
		return entry, err
	}
}
