package records

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/shell"
	"github.com/kedge-acdp/kedge/trust"
)

type watchFlags struct {
	client.Watch
	lineages []string
	command  string
}

// WatchCommand returns kedge watch.
func WatchCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var f watchFlags
	cmd := &cobra.Command{
		Use:   "watch [CTX_ID]...",
		Short: "Follow retractions, new versions and revoked keys",
		Long: `Follow a registry's feed of changes, verify each one, and print a line for it. Without
arguments, follow all that you may see at --registry.

The watch keeps its place on disk, so the same command goes on where it stopped. A change
may come twice, and none is left out. An entry that does not verify is named on standard
error, and is neither printed nor passed to --exec.

With --once, exit 0 means that the watch has reached the present, with or without changes.
Exit 1 means that an entry was false, and exit 3 that something is left for the next run.`,
		Example: `  kedge watch CTX_ID
  kedge watch --signer did:web:agents.example.com --json
  kedge watch --once --exec ./open-ticket.sh`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.complete(args); err != nil {
				return err
			}
			c, err := conn.Client()
			if err != nil {
				return err
			}
			return f.run(cmd.Context(), stdio, c)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.Signers, "signer", nil, "follow the records and keys of this `DID` (repeatable)")
	flags.StringSliceVar(&f.lineages, "lineage", nil, "follow every version in the lineage with this `ID` (repeatable)")
	flags.BoolVar(&f.Once, "once", false, "stop at the present, as for cron")
	flags.StringVar(&f.command, "exec", "", "run this shell `COMMAND` for each change, with its JSON on standard input; a failure stops the watch")
	flags.BoolVar(&f.FromNow, "from-now", false, "on the first run, skip the changes of the past")
	flags.StringVar(&f.Name, "name", "", "keep the place under this `NAME` (default: the command of --exec)")
	flags.DurationVar(&f.Interval, "interval", client.DefaultWatchInterval, "time between two looks at the feed")
	flags.DurationVar(&f.Recheck, "recheck", client.DefaultRecheck, "how often to verify the named records and keys again, for what no feed tells")
	cmd.MarkFlagsMutuallyExclusive("once", "interval")
	cmd.MarkFlagsMutuallyExclusive("once", "recheck")
	return cmd
}

func (f *watchFlags) complete(args []string) error {
	for _, argument := range args {
		ref, err := cmdline.ParseReference(argument)
		if err != nil {
			return err
		}
		if ref.ID != "" {
			f.IDs = append(f.IDs, ref.ID)
		} else {
			f.Lineages = append(f.Lineages, ref.Lineage)
		}
	}
	for _, value := range f.lineages {
		lineage, err := acdp.ParseLineageID(strings.TrimSpace(value))
		if err != nil {
			return exit.WithFix(fmt.Errorf("--lineage: %q is not a lineage_id", value), "kedge lineage CTX_ID --json prints a record's")
		}
		f.Lineages = append(f.Lineages, lineage)
	}
	for _, signer := range f.Signers {
		if !acdp.IsDID(signer) {
			return fmt.Errorf("--signer: %q is not a DID", signer)
		}
	}
	if min(f.Interval, f.Recheck) < time.Millisecond {
		return errors.New("--interval and --recheck must be at least 1ms")
	}
	// A look without --exec must not use up the changes that a command is still to get.
	f.Folder, f.Name = filepath.Join(userfile.DataFolder(), "watches"), cmp.Or(f.Name, f.command)
	return nil
}

func (f *watchFlags) run(ctx context.Context, stdio *console.Console, c *client.Client) error {
	code, noted := exit.Yes, map[string]time.Time{}
	for change, err := range c.Watch(ctx, f.Watch) {
		switch {
		case errors.Is(err, client.ErrCannotWatch):
			return exit.Undecided.Because(connection.WithFix(err))
		case err != nil:
			// An outage is named once a minute, and not at each look.
			if code = code.Worse(exit.Undecided); time.Since(noted[err.Error()]) > time.Minute {
				stdio.PrintError(connection.WithFix(err))
				noted = map[string]time.Time{err.Error(): time.Now()}
			}
		case change.Err() != nil:
			code = code.Worse(exit.ForVerdict(change.Err()))
			stdio.Note(fmt.Sprintf("change %d, about %s, is not verified: %v", change.Entry.Seq(), change.Entry.ID(), change.Err()))
		default:
			if err := f.deliver(ctx, stdio, change); err != nil {
				return err
			}
		}
	}
	if !f.Once {
		return nil // it was interrupted, which is how it ends
	}
	return cmp.Or(ctx.Err(), code.Err())
}

func (f *watchFlags) deliver(ctx context.Context, stdio *console.Console, change trust.Change) error {
	summary := summarizeChange(change)
	if err := summary.print(stdio); err != nil || f.command == "" {
		return err
	}
	var input bytes.Buffer
	if err := console.WriteJSON(&input, summary); err != nil {
		return err
	}
	command := shell.Command(ctx, f.command)
	// Standard output is for the changes alone.
	command.Stdin, command.Stdout, command.Stderr, command.WaitDelay = &input, stdio.Stderr, stdio.Stderr, time.Second
	if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return exit.Undecided.Because(exit.WithFix(fmt.Errorf("--exec failed on %s: %v", summary.ID, err), //nolint:errorlint // Its exit code is not ours.
			"the next run passes it the same change again"))
	}
	return nil
}
