package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/attestation"
	"github.com/kedge-acdp/kedge/internal/mcp/toolresult"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func verifyCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var (
		held        toolresult.Holding
		requestPath string
		attesters   []string
	)
	cmd := &cobra.Command{
		Use:   "verify RESULT --signer DID",
		Short: "Check a saved tool result against its signed record",
		Long: `Check that a proxy you trust recorded exactly this result, and name the definition of the
tool that returned it and who attested that definition. RESULT holds the result of a
tools/call, or the whole JSON-RPC response.

The record says what the proxy saw. It does not say that the server vouches for it.`,
		Example: `  kedge mcp verify result.json --signer did:key:z6Mk...
  kedge mcp verify result.json --signer $PROXY --request call.json --attester $SECURITY_TEAM`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(held.Signers) == 0 {
				return exit.WithFix(errors.New("--signer is needed: anyone can sign a record"), "pass the DID of the guard's key, which kedge did prints")
			}
			if err := cmp.Or(cmdline.CheckDIDs("signer", held.Signers...), cmdline.CheckDIDs("attester", attesters...)); err != nil {
				return err
			}
			if err := readHeldCall(stdio, &held, args[0], requestPath); err != nil {
				return err
			}
			c, err := conn.Client()
			if err != nil {
				return err
			}
			verdict, err := verifyToolResult(cmd.Context(), conn, c, held, attesters)
			return cmp.Or(printToolResultVerdict(stdio, verdict, err), err)
		},
	}
	cmd.Flags().StringArrayVar(&held.Signers, "signer", nil, "the `DID` of a proxy that you trust (repeatable)")
	cmd.Flags().StringVar(&held.Tool, "tool", "", "the `NAME` of the tool that you called")
	cmd.Flags().StringVar(&requestPath, "request", "", "also check the tool, arguments and id of the JSON-RPC request in `FILE`")
	cmd.Flags().StringArrayVar(&attesters, "attester", nil, "demand a current attestation of the definition by this `DID` (repeatable: any of them)")
	return cmd
}

func readHeldCall(stdio *console.Console, held *toolresult.Holding, resultPath, requestPath string) error {
	document, err := stdio.ReadJSON(resultPath)
	if err != nil {
		return err
	}
	if held.Result, err = toolresult.FindResult(document); err != nil || requestPath == "" {
		return exit.InFile(resultPath, err)
	}
	request, err := stdio.ReadJSON(requestPath)
	if err != nil {
		return err
	}
	if held.Request, err = mcp.ParseMessage(request); err == nil && held.Request.Method != mcp.MethodCallTool {
		err = errors.New("not a tools/call request")
	}
	return exit.InFile(requestPath, err)
}

type toolResultVerdict struct {
	Verdict    acdp.Outcome    `json:"verdict"`
	FailedStep toolresult.Step `json:"failed_step,omitempty"`
	Error      string          `json:"error,omitempty"`

	ID           acdp.ID           `json:"ctx_id,omitempty"`
	Signer       string            `json:"signer,omitempty"`
	Record       canon.Value       `json:"record,omitzero"`
	Definition   canon.Value       `json:"definition,omitzero"` // the anchor
	Attestations []toolAttestation `json:"attestations,omitempty"`
	Incomplete   string            `json:"attestations_incomplete,omitempty"`
}

const stepAttestation toolresult.Step = "attestation"

type toolAttestation struct {
	ID      acdp.ID     `json:"ctx_id"`
	Signer  string      `json:"signer"`
	Server  string      `json:"server"`
	Status  acdp.Status `json:"status"`
	Current bool        `json:"current"`
}

func verifyToolResult(ctx context.Context, conn *connection.Options, c *client.Client, held toolresult.Holding, attesters []string) (*toolResultVerdict, error) {
	record, err := toolresult.Verify(ctx, c, held)
	if failure, ok := errors.AsType[*toolresult.StepError](err); ok {
		if failure.Undecided {
			return &toolResultVerdict{Verdict: acdp.Undecided, FailedStep: failure.Step}, connection.ReadError(err)
		}
		return &toolResultVerdict{Verdict: acdp.Failed, FailedStep: failure.Step}, exit.No.Because(err)
	}
	verdict := &toolResultVerdict{Verdict: acdp.Passed, ID: record.ID(), Signer: record.Agent(), Record: record.Metadata()}
	for _, candidate := range record.Body().Get("anchors").Elements() {
		if candidate.Get("scheme").Text() == (anchor.MCPTool{}).Name() && !verdict.Definition.Exists() {
			verdict.Definition = candidate
			findToolAttestations(ctx, conn, c, verdict, attesters)
		}
	}
	if len(attesters) == 0 || slices.ContainsFunc(verdict.Attestations, func(t toolAttestation) bool { return t.Current }) {
		return verdict, nil
	}
	err, verdict.FailedStep = errors.New("no listed attester has a current attestation of the tool's definition"), stepAttestation
	if verdict.Incomplete != "" {
		verdict.Verdict = acdp.Undecided
		return verdict, exit.Undecided.Because(err)
	}
	verdict.Verdict = acdp.Failed
	return verdict, exit.No.Because(err)
}

// findToolAttestations adds the newest attestation of the definition in each lineage.
func findToolAttestations(ctx context.Context, conn *connection.Options, c *client.Client, verdict *toolResultVerdict, attesters []string) {
	question := client.Question{
		Artifact: anchor.Digest{Scheme: anchor.MCPTool{}.Name(), Hash: verdict.Definition.Get("content_hash").Text()},
		Type:     attestation.Type, Signers: attesters, Registries: []string{verdict.ID.Authority()},
	}
	if conn.Registry() != client.DefaultRegistry && c.Authority() != verdict.ID.Authority() {
		question.Registries = append(question.Registries, c.Authority())
	}
	for _, authority := range question.Registries {
		conn.LogInToList(ctx, c, authority)
	}
	answer := c.Who(ctx, question)
	for _, lineage := range answer.Lineages {
		newest := lineage[len(lineage)-1]
		verdict.Attestations = append(verdict.Attestations, toolAttestation{
			newest.Record.ID(), newest.Record.Agent(), attestation.Server(newest.Record), newest.Record.Status(), newest.Err == nil,
		})
	}
	if answer.Incomplete != nil {
		verdict.Incomplete = answer.Incomplete.Error()
	}
}

func printToolResultVerdict(stdio *console.Console, verdict *toolResultVerdict, failure error) error {
	if stdio.JSON {
		if failure != nil {
			verdict.Error = failure.Error()
		}
		return stdio.PrintJSON(verdict)
	}
	stdio.Stdout.Line("%s", strings.TrimSpace(stdio.PaintVerdict(string(verdict.Verdict))+"  "+string(verdict.ID)))
	if verdict.ID == "" {
		return nil
	}
	row := func(label, format string, args ...any) {
		stdio.Stdout.Line("  %-11s %s", label, terminal.Safe(strings.TrimSpace(fmt.Sprintf(format, args...))))
	}
	server := verdict.Record.Get("server")
	row("signer", "%s", verdict.Signer)
	row("tool", "%s", verdict.Record.Get("tool").Text())
	row("server", "%s %s", server.Get("name").Text(), server.Get("version").Text())
	row("completed", "%s", verdict.Record.Get("completed_at").Text())
	if !verdict.Definition.Exists() {
		row("definition", "not named by this record")
		return nil
	}
	row("definition", "%s (%s)", verdict.Definition.Get("content_hash").Text(), verdict.Definition.Get("hash_alg").Text())
	for _, t := range verdict.Attestations {
		label := "attested by"
		if !t.Current {
			label = "formerly by"
		}
		row(label, "%s for %q in %s (%s)", t.Signer, t.Server, t.ID, t.Status)
	}
	switch {
	case verdict.Incomplete != "":
		row("attested by", "perhaps others: %s", verdict.Incomplete)
	case verdict.FailedStep == stepAttestation:
		row("attested by", "no listed attester, at present")
	case len(verdict.Attestations) == 0:
		row("attested by", "nobody")
	}
	return nil
}
