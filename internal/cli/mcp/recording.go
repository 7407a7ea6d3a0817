package mcp

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
)

// recordingFlags are --record and the flags that need it.
type recordingFlags struct {
	record     bool
	rec        recorder.Recorder
	secretArgs []int
}

var recordFlags = []string{"visibility", "audience", "embed", "fail-closed", "publish-timeout", "secret-arg"}

func (f *recordingFlags) register(cmd *cobra.Command) {
	flags, r := cmd.Flags(), &f.rec
	flags.BoolVar(&f.record, "record", false, "publish a signed record of each result")
	flags.StringVar((*string)(&r.Visibility), "visibility", "", "of the records: public, restricted (the default with --audience) or private (the default)")
	flags.StringArrayVar(&r.Audience, "audience", nil, "a `DID` that may read the records (repeatable)")
	flags.StringArrayVar(&r.Embed, "embed", nil, "publish the results of this `TOOL` themselves, not only their hashes (repeatable; * is all)")
	flags.StringArrayVar(&r.FailClosed, "fail-closed", nil, "withhold a result of this `TOOL` that has no record (repeatable; * is all)")
	flags.DurationVar(&r.Timeout, "publish-timeout", 10*time.Second, "how long a result may wait for its record")
	flags.IntSliceVar(&f.secretArgs, "secret-arg", nil, "leave argument `N` of the server's command, a credential, out of the records' endpoint hash")
}

func (f *recordingFlags) check(cmd *cobra.Command) error {
	for _, name := range recordFlags {
		if cmd.Flags().Changed(name) && !f.record {
			return fmt.Errorf("--%s needs --record", name)
		}
	}
	if f.rec.Timeout <= 0 {
		return errors.New("--publish-timeout must be more than zero")
	}
	return nil
}

func (f *recordingFlags) checkTools(isApproved func(tool string) bool) error {
	for _, tool := range slices.Concat(f.rec.FailClosed, f.rec.Embed) {
		if tool != recorder.AllTools && !isApproved(tool) {
			return exit.WithFix(fmt.Errorf("--fail-closed or --embed names %q, and no approved tool has that name", tool),
				"spell the tool as its server does, with one flag for each tool, or pass '*' for all")
		}
	}
	return nil
}

func newRecorder(user *identity.User, conn *connection.Options, flags *guardFlags, target mcp.Target) (_ *recorder.Recorder, err error) {
	rec := flags.rec
	if rec.Signer, err = user.QuietSigner(); err != nil {
		return nil, err
	}
	if rec.Client, err = conn.QuietClient(); err != nil {
		return nil, err
	}
	if rec.Endpoint, err = recorder.NewEndpoint(target, flags.secretArgs); err != nil {
		return nil, fmt.Errorf("--secret-arg: %w", err)
	}
	return &rec, rec.Check()
}
