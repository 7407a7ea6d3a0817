package records

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

// SignCommand returns kedge sign.
func SignCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var flags draftFlags
	cmd := &cobra.Command{
		Use:   "sign [DRAFT]",
		Short: "Print a signed publish request",
		Long:  "Print a signed publish request, to publish later or to hand over as it is.\n\n" + draftHelp,
		Example: `  kedge sign --title "Model evaluated" --anchor model.onnx > signed.json
  kedge sign draft.json --visibility public`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var base canon.Value
			if len(args) > 0 {
				if base, err = readSmallJSON(stdio, args[0]); err != nil {
					return err
				}
			}
			request, err := newDrafter(cmd.Context(), stdio, user, conn, &flags).sign(cmd.Context(), stdio, base)
			if err != nil {
				return err
			}
			return printSigned(stdio, request.JSON())
		},
	}
	flags.register(cmd)
	return cmd
}

// PublishCommand returns kedge publish.
func PublishCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var flags draftFlags
	var allowsRetracted bool
	cmd := &cobra.Command{
		Use:   "publish [DRAFT | SIGNED]",
		Short: "Sign a record, publish it and print its ctx_id",
		Long: `Sign a record, publish it and print its ctx_id. SIGNED is what kedge sign printed.
Publishing the same content again gives the earlier record back.

The file may be JSON Lines, with a draft or a signed request on each line. Their ctx_ids
are printed in order. A bad line is named, the rest go on, and the worst decides the exit
code. After an interruption, run the same command again: it stores nothing twice.

With --keyless each run has a key of its own, and so makes new records.

` + draftHelp,
		Example: `  kedge publish --title "Licence reviewed" --visibility public --anchor LICENSE
  kedge publish draft.json --supersedes CTX_ID
  kedge publish drafts.jsonl --visibility public > ids.txt
  kedge publish signed.json --registry https://registry.example.com`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.keyless.Check(user); err != nil {
				return err
			}
			p := &publisher{newDrafter(cmd.Context(), stdio, user, conn, &flags), stdio, flags.firstGiven(), allowsRetracted, newKnownSources()}
			if len(args) == 0 {
				return p.publishOne(cmd.Context(), "", canon.Value{})
			}
			return p.publishFile(cmd.Context(), args[0])
		},
	}
	flags.register(cmd)
	flags.keyless.Register(cmd.Flags())
	cmd.Flags().BoolVar(&allowsRetracted, "allow-retracted-source", false, "publish although a record that this one derives from does not stand")
	return cmd
}

// A publisher is one run of the publish command.
type publisher struct {
	*drafter
	stdio           *console.Console
	givenFlag       string // a record flag on the command line, or ""
	allowsRetracted bool
	sources         knownSources
}

func (p *publisher) publishFile(ctx context.Context, path string) error {
	file, err := p.stdio.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	documents, isLines := textfile.Documents(file, maxDraftBytes)
	if isLines {
		return p.publishLines(ctx, path, documents)
	}
	var document canon.Value
	for whole, err := range documents {
		if document, err = parseDraft(path, whole.Text, err); err != nil {
			return err
		}
	}
	if document.Kind() == canon.Array {
		return exit.WithFix(exit.InFile(path, errors.New("a draft must be a JSON object")), "for many drafts, write one on each line, as jq -c '.[]' does")
	}
	return p.publishOne(ctx, path, document)
}

func (p *publisher) publishOne(ctx context.Context, path string, document canon.Value) error {
	request, err := p.prepare(ctx, p.stdio, path, document)
	if err != nil {
		return err
	}
	c, err := p.connect()
	if err != nil {
		return err
	}
	return publish(ctx, p.stdio, c, request)
}

// prepare returns the request for a draft or a signed request. An error in the document
// names path, unless that is "".
func (p *publisher) prepare(ctx context.Context, notes noter, path string, document canon.Value) (request *acdp.Request, err error) {
	switch {
	case document.Get("registry_state").Exists():
		err = exit.WithFix(errors.New("this record is already published"), "for a new version of it, pass --supersedes CTX_ID")
	case document.Get("signature").Exists() && p.flags.keyless.IsSet:
		err = errors.New("--keyless cannot change what is already signed")
	case document.Get("signature").Exists():
		request, err = readSigned(notes, document, p.givenFlag)
	default:
		path = "" // the flags may be at fault
		request, err = p.sign(ctx, notes, document)
	}
	if err != nil && path != "" {
		return nil, exit.InFile(path, err)
	}
	if err == nil && !p.allowsRetracted {
		err = p.checkSources(ctx, notes, request.DerivedFrom())
	}
	return request, err
}

func readSigned(stdio noter, document canon.Value, flag string) (*acdp.Request, error) {
	if flag != "" {
		return nil, exit.WithFix(fmt.Errorf("--%s cannot change what is already signed", flag), "sign it anew with kedge sign")
	}
	// Indentation must not count towards the limit on a request.
	compact, err := document.Append(nil, canon.RFC8785)
	if err != nil {
		return nil, err
	}
	request, err := acdp.ParseRequest(compact)
	if err != nil {
		return nil, exit.No.Because(err)
	}
	return request, checkExpiry(stdio, request, false)
}

// publish sends a request to --registry and prints the ctx_id.
func publish(ctx context.Context, stdio *console.Console, c *client.Client, request *acdp.Request) error {
	published, err := c.Publish(ctx, request)
	if errors.Is(err, context.Canceled) && request.KeyAttestationID() == "" {
		return exit.WithFix(err, "the record may have been stored; the same command will print its ctx_id, and store nothing twice")
	}
	if err != nil {
		return connection.WriteError(withPublishFix(err))
	}
	switch {
	case published.Replayed:
		stdio.Note("already published: this is the earlier record, from " + acdp.FormatTime(published.CreatedAt))
	case isOnlyForItsProducer(request):
		stdio.Note("the record is private: only its producer can read it")
	}
	return printPublished(stdio, request, published, 0)
}

func isOnlyForItsProducer(request *acdp.Request) bool {
	return request.Visibility() == acdp.Private && request.Audience() == nil
}

// printPublished adds the line of JSON Lines to a JSON result, unless that is 0.
func printPublished(stdio *console.Console, request *acdp.Request, published *client.Published, line int) error {
	if !stdio.JSON {
		stdio.Stdout.Line("%s", published.ID)
		return nil
	}
	result := map[string]any{
		"ctx_id": published.ID, "lineage_id": published.Lineage, "version": published.Version,
		"created_at": acdp.FormatTime(published.CreatedAt), "content_hash": request.ContentHash(), "replayed": published.Replayed,
	}
	if line > 0 {
		result["line"] = line
	}
	if published.Receipt != nil {
		result["registry_receipt"] = json.RawMessage(published.Receipt.JSON())
	}
	return stdio.PrintJSON(result)
}

func withPublishFix(err error) error {
	switch withdrawn, ok := errors.AsType[*client.WithdrawnError](err); {
	case !ok:
		return err
	case withdrawn.Status == acdp.Retracted:
		return exit.WithFix(err, "to stand by it again, run kedge republish %s", withdrawn.ID)
	case withdrawn.Status == acdp.Superseded:
		return exit.WithFix(err, "to return to it, publish it as a new version: kedge lineage %s shows the newest", withdrawn.ID)
	}
	return exit.WithFix(err, "change the content, or undo its retraction with kedge republish CTX_ID")
}
