package mcp

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/toollock"
	"github.com/kedge-acdp/kedge/trust"
)

// attestationFlags take approvals from a registry instead of the lock.
type attestationFlags struct {
	reference string
	signers   []string
}

func (f *attestationFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.reference, "attestation", "", "take approvals from the newest version of the attestation with this `ID`")
	cmd.Flags().StringArrayVar(&f.signers, "signer", nil, "the `DID` that must have signed the attestation (repeatable: any of them)")
}

func (f *attestationFlags) check(cmd *cobra.Command) error {
	switch {
	case (f.reference == "") != (len(f.signers) == 0):
		return exit.WithFix(errors.New("--attestation and --signer go together"), "anyone can publish an attestation, so name whom you trust")
	case f.reference != "" && cmd.Flags().Changed("lock"):
		return errors.New("choose one of --attestation and --lock")
	}
	return cmdline.CheckDIDs("signer", f.signers...)
}

func followAttestation(flags attestationFlags, newClient func() (*client.Client, error)) (*trust.Follower, error) {
	ref, err := cmdline.ParseReference(flags.reference)
	if err != nil {
		return nil, err
	}
	c, err := newClient()
	if err != nil {
		return nil, err
	}
	return c.Decider().Follow(trust.Policy{Signers: flags.signers}, trust.AttestationRef{ID: ref.ID, Lineage: ref.Lineage, Authority: c.Authority()}), nil
}

func readAttestedEntry(ctx context.Context, conn *connection.Options, flags attestationFlags) (*toollock.Entry, error) {
	follower, err := followAttestation(flags, conn.Client)
	if err != nil {
		return nil, err
	}
	entry, err := follower.Fetch(ctx)
	return entry, connection.ReadError(err)
}

// followLock returns a function that reads a server's entry, again only when
// the file has changed.
func followLock(stdio *console.Console, path, name string) func(context.Context) (*toollock.Entry, error) {
	var (
		entry *toollock.Entry
		seen  os.FileInfo
	)
	return func(context.Context) (*toollock.Entry, error) {
		now, err := os.Stat(path)
		if err != nil || entry == nil || seen == nil || !os.SameFile(seen, now) || !seen.ModTime().Equal(now.ModTime()) || seen.Size() != now.Size() {
			seen = now
			entry, err = readPinnedEntry(stdio, path, name)
		}
		return entry, err
	}
}
