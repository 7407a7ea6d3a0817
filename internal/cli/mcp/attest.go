package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/mcp/attest"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

type attestFlags struct {
	lock, config, supersedes string
	readers                  attest.Release // only its visibility and audience
}

func attestCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var f attestFlags
	cmd := &cobra.Command{
		Use:   "attest (NAME... | --config FILE [NAME]...) --visibility V",
		Short: "Publish servers' pins as signed records",
		Long: `Sign and publish each server's entry in the lock, anchored to it and to each tool, and
print its ctx_id. It supersedes your last attestation of that NAME, so everyone who passes
--attestation to check or guard follows. After a failure, run it again: what is attested
already is not published twice.

The record carries every definition, and publishing is permanent.`,
		Example: `  kedge mcp attest files --visibility public
  kedge mcp attest --config .mcp.json --audience $TEAM
  kedge who kedge.mcp-tool=tool.json --type kedge:mcp-attestation`,
		RunE: func(cmd *cobra.Command, names []string) error {
			releases, err := f.releases(stdio, names, cmd.Flags().Changed("lock"))
			if err != nil {
				return err
			}
			publisher, err := newPublisher(user, conn, f.readers)
			if err != nil {
				return err
			}
			return attestAll(cmd.Context(), stdio, publisher, releases, f.config)
		},
	}
	flags := cmd.Flags()
	lockFlag(cmd, &f.lock)
	flags.StringVar(&f.config, "config", "", "attest the servers of an MCP client's configuration `FILE`: all, or those named")
	flags.StringVar((*string)(&f.readers.Visibility), "visibility", "", "public, restricted (the default with --audience) or private")
	flags.StringArrayVar(&f.readers.Audience, "audience", nil, "a `DID` that may read it (repeatable)")
	flags.StringVar(&f.supersedes, "supersedes", "", "supersede this `CTX_ID` instead of the last attestation of NAME")
	return cmd
}

// releases reads every pin first, so that a missing one stops all before any is published.
func (f *attestFlags) releases(stdio *console.Console, names []string, lockGiven bool) (releases []attest.Release, err error) {
	if f.readers.Visibility == "" && len(f.readers.Audience) > 0 {
		f.readers.Visibility = acdp.Restricted
	}
	if f.readers.Visibility == "" {
		return nil, exit.WithFix(errors.New("say who may read the definitions"),
			"pass --visibility public, or --audience DID for each reader, or --visibility private")
	}
	pins, err := f.pins(stdio, names, lockGiven)
	if err != nil {
		return nil, err
	}
	for _, pin := range pins {
		release := f.readers
		if release.Entry, err = readPinnedEntry(stdio, pin.lock, pin.name); err != nil {
			return nil, err
		}
		release.Name = pin.name
		switch i := slices.IndexFunc(releases, func(r attest.Release) bool { return r.Name == pin.name }); {
		case i < 0:
			releases = append(releases, release)
		case !bytes.Equal(releases[i].Entry.Canonical(), release.Entry.Canonical()):
			return nil, exit.WithFix(fmt.Errorf("two different pins have the name %q, and one would supersede the other", pin.name), "rename one of them")
		}
	}
	switch {
	case len(releases) == 0:
		return nil, exit.WithFix(errors.New("there is no server to attest"), "name one, or pass --config FILE")
	case f.supersedes == "":
	case len(releases) > 1:
		return nil, errors.New("--supersedes is about one server")
	default:
		releases[0].Supersedes, err = cmdline.ParseID(f.supersedes)
	}
	return releases, err
}

type namedPin struct{ lock, name string }

func (f *attestFlags) pins(stdio *console.Console, names []string, lockGiven bool) (pins []namedPin, err error) {
	if f.config == "" {
		for _, name := range names {
			pins = append(pins, namedPin{f.lock, name})
		}
		return pins, nil
	}
	// No server is started, so why one could not be is of no concern.
	servers, err := configuredServers(stdio, &serverFlags{config: f.config, lock: f.lock}, names, lockGiven)
	for _, server := range servers {
		pins = append(pins, namedPin{server.lock, server.name})
	}
	return pins, err
}

func newPublisher(user *identity.User, conn *connection.Options, readers attest.Release) (publisher attest.Publisher, err error) {
	if publisher.Signer, err = user.Signer(); err != nil {
		return publisher, err
	}
	if _, err := (acdp.Draft{Title: "Trial", Visibility: readers.Visibility, Audience: readers.Audience}).Sign(publisher.Signer); err != nil {
		return publisher, err
	}
	publisher.Client, err = conn.Client()
	return publisher, err
}

func attestAll(ctx context.Context, stdio *console.Console, publisher attest.Publisher, releases []attest.Release, config string) error {
	var words []string
	for i, release := range releases {
		id, err := attestOne(ctx, stdio, publisher, release)
		if err != nil && len(releases) > 1 {
			err = fmt.Errorf("%s, server %d of %d: %w", release.Name, i+1, len(releases), err)
		}
		if err != nil {
			return err
		}
		words = append(words, "--attestation", string(id))
	}
	switch flags := strings.Join(append(words, "--signer", publisher.Signer.DID()), " "); {
	case stdio.JSON:
	case config == "" && len(releases) == 1:
		stdio.Stderr.Line("To follow it, pass check or guard:\n  %s", flags)
	default:
		stdio.Stderr.Line("To follow them:\n  kedge mcp install --config %s %s", terminal.Safe(cmp.Or(config, "FILE")), flags)
	}
	return nil
}

func attestOne(ctx context.Context, stdio *console.Console, publisher attest.Publisher, release attest.Release) (acdp.ID, error) {
	bar := stdio.Stderr.Progress("Publishing", -1)
	publisher.Progress = func(done, total int) {
		bar.ChangeMax(total)
		_ = bar.Set(done)
	}
	attested, err := publisher.Publish(ctx, release)
	if _ = bar.Close(); attested == nil {
		return "", connection.WriteError(err)
	}
	return attested.ID, cmp.Or(printAttested(stdio, attested, release.Name, publisher.Signer.DID()), connection.WriteError(err))
}

func printAttested(stdio *console.Console, attested *attest.Attested, name, signer string) error {
	if stdio.JSON {
		return stdio.PrintJSON(map[string]any{
			"server": name, "ctx_id": attested.ID, "lineage_id": attested.Lineage, "version": attested.Version,
			"signer": signer, "parts": attested.Parts, "unchanged": attested.Unchanged,
		})
	}
	stdio.Stdout.Line("%s", attested.ID)
	news := fmt.Sprintf("Attested %s as version %d", terminal.Safe(name), attested.Version)
	switch {
	case attested.Unchanged:
		news = fmt.Sprintf("Nothing to publish: version %d already attests this pin of %s", attested.Version, terminal.Safe(name))
	case attested.Supersedes != "":
		news += fmt.Sprintf(", superseding %s", attested.Supersedes)
	}
	stdio.Stderr.Line("%s.", news)
	return nil
}
