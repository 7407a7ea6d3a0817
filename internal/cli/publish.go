package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
)

func (a *app) signCommand() *cobra.Command {
	var flags draftFlags
	cmd := &cobra.Command{
		Use:   "sign [DRAFT]",
		Short: "Print a signed publish request",
		Long:  "Print a signed publish request, to publish later or to hand over as it is.\n\n" + draftHelp,
		Example: `  kedge sign --title "Model evaluated" --anchor model.onnx > signed.json
  kedge sign draft.json --visibility public`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			base, err := a.readDraftArgument(args)
			if err != nil {
				return err
			}
			request, err := a.signDraft(cmd.Context(), &flags, base)
			if err != nil {
				return err
			}
			return a.printSigned(request.JSON())
		},
	}
	flags.register(cmd)
	return cmd
}

func (a *app) publishCommand() *cobra.Command {
	var flags draftFlags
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
			document, err := a.readDraftArgument(args)
			if err != nil {
				return err
			}
			if document.Get("registry_state").Exists() {
				return withFix(inFile(args[0], errors.New("this record is already published")), "for a new version of it, pass --supersedes CTX_ID")
			}
			var request *acdp.Request
			if document.Get("signature").Exists() {
				request, err = readSigned(args[0], document, &flags)
			} else {
				request, err = a.signDraft(cmd.Context(), &flags, document)
			}
			if err != nil {
				return err
			}
			return a.publish(cmd.Context(), request)
		},
	}
	flags.register(cmd)
	return cmd
}

func readSigned(path string, document canon.Value, flags *draftFlags) (*acdp.Request, error) {
	if flag := flags.firstGiven(); flag != "" {
		return nil, withFix(inFile(path, fmt.Errorf("--%s cannot change what is already signed", flag)), "sign it anew with kedge sign")
	}
	// Indentation must not count towards the limit on a request.
	compact, err := document.Append(nil, canon.RFC8785)
	if err != nil {
		return nil, inFile(path, err)
	}
	request, err := acdp.ParseRequest(compact)
	if err != nil {
		return nil, exitNo.because(inFile(path, err))
	}
	return request, nil
}

// publish sends a request to --registry and prints the ctx_id.
func (a *app) publish(ctx context.Context, request *acdp.Request) error {
	c, err := a.newClient(a.quietSigner)
	if err != nil {
		return err
	}
	published, err := c.Publish(ctx, request)
	if errors.Is(err, context.Canceled) {
		return withFix(err, "the record may have been stored; the same command will print its ctx_id, and store nothing twice")
	}
	if err != nil {
		return a.writeError(err)
	}
	switch {
	case published.Replayed:
		a.noteReplay(ctx, c, published)
	case request.Visibility() == acdp.Private && request.Audience() == nil:
		a.note("the record is private: only its producer can read it")
	}
	if !a.json {
		a.out.Line("%s", published.ID)
		return nil
	}
	result := map[string]any{
		"ctx_id": published.ID, "lineage_id": published.Lineage, "version": published.Version,
		"created_at": acdp.FormatTime(published.CreatedAt), "content_hash": request.ContentHash(), "replayed": published.Replayed,
	}
	if published.Receipt != nil {
		result["registry_receipt"] = json.RawMessage(published.Receipt.JSON())
	}
	return a.printJSON(result)
}

func (a *app) noteReplay(ctx context.Context, c *client.Client, published *client.Published) {
	message := "already published: this is the earlier record, from " + acdp.FormatTime(published.CreatedAt)
	if record := c.Verify(ctx, published.ID).Authentic(); record != nil && !record.IsCurrent() {
		message += ", and it is now " + string(record.Status())
	}
	a.note(message)
}
