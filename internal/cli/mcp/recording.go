package mcp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/guard"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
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
	flags.BoolVar(&f.record, "record", false, "keep each call in the journal, and publish a signed record of it")
	flags.StringVar((*string)(&r.Visibility), "visibility", "", "of the records: public, restricted (the default with --audience) or private (the default)")
	flags.StringArrayVar(&r.Audience, "audience", nil, "a `DID` that may read the records (repeatable)")
	flags.StringArrayVar(&r.Embed, "embed", nil, "publish the results of this `TOOL` themselves, not only their hashes (repeatable; * is all)")
	flags.StringArrayVar(&r.FailClosed, "fail-closed", nil, "withhold a result of this `TOOL` that has no record (repeatable; * is all)")
	flags.DurationVar(&r.Timeout, "publish-timeout", 0, "how long a result may wait for its record (default 2s, and 10s with --fail-closed)")
	flags.IntSliceVar(&f.secretArgs, "secret-arg", nil, "leave argument `N` of the server's command, a credential, out of the records' endpoint hash")
}

func (f *recordingFlags) check(cmd *cobra.Command) error {
	for _, name := range recordFlags {
		if cmd.Flags().Changed(name) && !f.record {
			return fmt.Errorf("--%s needs --record", name)
		}
	}
	if cmd.Flags().Changed("publish-timeout") && f.rec.Timeout <= 0 {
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
	rec.Server, rec.Registry = target.Name, strings.TrimRight(conn.Registry(), "/")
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

func journalFolder() string { return filepath.Join(userfile.DataFolder(), "journal") }

// openJournal returns nil if no guard has made one.
func openJournal(ctx context.Context) (*journal.Journal, error) {
	if _, err := os.Stat(filepath.Join(journalFolder(), journal.File)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	j, err := journal.Open(ctx, journalFolder())
	return j, journalError(err)
}

func journalError(err error) error {
	if err == nil {
		return nil
	}
	return exit.Undecided.Because(err)
}

// startRecording starts the guard's recorder, if it has one.
func startRecording(ctx context.Context, config guard.Config) (stop func() error, err error) {
	if config.Recorder == nil {
		return func() error { return nil }, nil
	}
	j, err := journal.Open(ctx, journalFolder())
	if err != nil {
		return nil, journalError(err)
	}
	if err := config.Recorder.Start(j, config.Log); err != nil {
		return nil, journalError(errors.Join(err, j.Close()))
	}
	return func() error { return errors.Join(config.Recorder.Stop(), j.Close()) }, nil
}
