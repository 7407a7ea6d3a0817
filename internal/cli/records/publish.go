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
		RunE: func(cmd *cobra.Command, args []string) error {
			base, err := readDraftArgument(stdio, args)
			if err != nil {
				return err
			}
			request, err := signDraft(cmd.Context(), stdio, user, conn, &flags, base)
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

` + draftHelp,
		Example: `  kedge publish --title "Licence reviewed" --visibility public --anchor LICENSE
  kedge publish draft.json --supersedes CTX_ID
  kedge publish signed.json --registry https://registry.example.com`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			document, err := readDraftArgument(stdio, args)
			if err != nil {
				return err
			}
			if document.Get("registry_state").Exists() {
				return exit.WithFix(exit.InFile(args[0], errors.New("this record is already published")), "for a new version of it, pass --supersedes CTX_ID")
			}
			var request *acdp.Request
			if document.Get("signature").Exists() {
				request, err = readSigned(stdio, args[0], document, &flags)
			} else {
				request, err = signDraft(cmd.Context(), stdio, user, conn, &flags, document)
			}
			if err != nil {
				return err
			}
			if !allowsRetracted {
				if err := checkSources(cmd.Context(), stdio, conn, request); err != nil {
					return err
				}
			}
			return publish(cmd.Context(), stdio, conn, request)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&allowsRetracted, "allow-retracted-source", false, "publish although a record that this one derives from does not stand")
	return cmd
}

func readSigned(stdio *console.Console, path string, document canon.Value, flags *draftFlags) (*acdp.Request, error) {
	if flag := flags.firstGiven(); flag != "" {
		return nil, exit.WithFix(exit.InFile(path, fmt.Errorf("--%s cannot change what is already signed", flag)), "sign it anew with kedge sign")
	}
	// Indentation must not count towards the limit on a request.
	compact, err := document.Append(nil, canon.RFC8785)
	if err != nil {
		return nil, exit.InFile(path, err)
	}
	request, err := acdp.ParseRequest(compact)
	if err != nil {
		return nil, exit.No.Because(exit.InFile(path, err))
	}
	return request, checkExpiry(stdio, request, false)
}

// publish sends a request to --registry and prints the ctx_id.
func publish(ctx context.Context, stdio *console.Console, conn *connection.Options, request *acdp.Request) error {
	c, err := conn.QuietClient()
	if err != nil {
		return err
	}
	published, err := c.Publish(ctx, request)
	if errors.Is(err, context.Canceled) {
		return exit.WithFix(err, "the record may have been stored; the same command will print its ctx_id, and store nothing twice")
	}
	if err != nil {
		return connection.WriteError(withPublishFix(err))
	}
	switch {
	case published.Replayed:
		stdio.Note("already published: this is the earlier record, from " + acdp.FormatTime(published.CreatedAt))
	case request.Visibility() == acdp.Private && request.Audience() == nil:
		stdio.Note("the record is private: only its producer can read it")
	}
	if !stdio.JSON {
		stdio.Stdout.Line("%s", published.ID)
		return nil
	}
	result := map[string]any{
		"ctx_id": published.ID, "lineage_id": published.Lineage, "version": published.Version,
		"created_at": acdp.FormatTime(published.CreatedAt), "content_hash": request.ContentHash(), "replayed": published.Replayed,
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
