package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/internal/format/toolresult"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

func verifyCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var (
		call        trust.ToolCall
		signers     []string
		requestPath string
		attesters   []string
	)
	cmd := &cobra.Command{
		Use:   "verify RESULT --signer DID",
		Short: "Check a saved tool result against its signed record",
		Long: `Check that a proxy you trust recorded exactly this result, and name the definition of the
tool that returned it and who attested that definition. RESULT holds the result of a
tools/call, or the whole JSON-RPC response.

If the result's link says "failed", this machine's journal leads to the record that came later.

The record says what the proxy saw. It does not say that the server vouches for it.`,
		Example: `  kedge mcp verify result.json --signer did:key:z6Mk...
  kedge mcp verify result.json --signer $PROXY --request call.json --attester $SECURITY_TEAM`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(signers) == 0 {
				return exit.WithFix(errors.New("--signer is needed: anyone can sign a record"), "pass the DID of the guard's key, which kedge did prints")
			}
			if err := cmp.Or(cmdline.CheckDIDs("signer", signers...), cmdline.CheckDIDs("attester", attesters...)); err != nil {
				return err
			}
			if err := readHeldCall(stdio, &call, args[0], requestPath); err != nil {
				return err
			}
			c, err := conn.Client()
			if err != nil {
				return err
			}
			if call.Late, err = findLateRecord(cmd.Context(), call, signers); err != nil {
				return err
			}
			verified := c.VerifyToolResult(cmd.Context(), trust.Policy{Signers: signers}, call, attesters...)
			verdict := describeToolResult(verified)
			if call.Late != nil && verified.Record != nil {
				verdict.Link = verified.Link
				stdio.Note(`the link says "failed"; this is the newest such call in the journal that fits`)
			}
			err = connection.ReadError(withLateFix(verified.Err()))
			return cmp.Or(printToolResultVerdict(stdio, verdict, err), err)
		},
	}
	cmd.Flags().StringArrayVar(&signers, "signer", nil, "the `DID` of a proxy that you trust (repeatable)")
	cmd.Flags().StringVar(&call.Tool, "tool", "", "the `NAME` of the tool that you called")
	cmd.Flags().StringVar(&requestPath, "request", "", "also check the tool, arguments and id of the JSON-RPC request in `FILE`")
	cmd.Flags().StringArrayVar(&attesters, "attester", nil, "demand a current attestation of the definition by this `DID` (repeatable: any of them)")
	return cmd
}

func readHeldCall(stdio *console.Console, call *trust.ToolCall, resultPath, requestPath string) error {
	document, err := stdio.ReadJSON(resultPath)
	if err != nil {
		return err
	}
	if call.Result, err = toolresult.Find(document); err != nil || requestPath == "" {
		return exit.InFile(resultPath, err)
	}
	if call.Request, err = stdio.ReadJSON(requestPath); err != nil {
		return err
	}
	request, err := mcp.ParseMessage(call.Request)
	if err == nil && request.Method != mcp.MethodCallTool {
		err = errors.New("not a tools/call request")
	}
	return exit.InFile(requestPath, err)
}

// findLateRecord returns nil unless the link says "failed" and the journal knows the result.
func findLateRecord(ctx context.Context, call trust.ToolCall, signers []string) (*trust.LateRecord, error) {
	if !toolresult.IsLate(call.Result) {
		return nil, nil
	}
	j, err := openJournal(ctx)
	if j == nil {
		return nil, err
	}
	defer j.Close()
	late, err := recorder.FindLate(j, call, signers)
	return late, journalError(err)
}

func withLateFix(err error) error {
	switch {
	case errors.Is(err, trust.ErrNoLateRecord):
		return exit.WithFix(err, "verify it where the guard ran; there --json gives the link to put into the result")
	case errors.Is(err, trust.ErrNotArrived):
		return exit.WithFix(err, "kedge mcp log sends what is waiting")
	}
	return err
}

type toolResultVerdict struct {
	Verdict    acdp.Outcome `json:"verdict"`
	FailedStep trust.Step   `json:"failed_step,omitempty"`
	Error      string       `json:"error,omitempty"`

	ID           acdp.ID           `json:"ctx_id,omitempty"`
	Signer       string            `json:"signer,omitempty"`
	Link         canon.Value       `json:"link,omitzero"` // of a late record
	Record       canon.Value       `json:"record,omitzero"`
	Definition   canon.Value       `json:"definition,omitzero"` // the anchor
	Attestations []toolAttestation `json:"attestations,omitempty"`
	Incomplete   string            `json:"attestations_incomplete,omitempty"`
}

type toolAttestation struct {
	ID      acdp.ID        `json:"ctx_id"`
	Signer  string         `json:"signer"`
	Server  string         `json:"server"`
	Status  trust.Standing `json:"status"`
	Current bool           `json:"current"`
}

func describeToolResult(verified *trust.ToolResult) *toolResultVerdict {
	verdict := &toolResultVerdict{Verdict: acdp.OutcomeOf(verified.Err()), FailedStep: verified.FailedStep, Definition: verified.Definition}
	if record := verified.Record; record != nil {
		verdict.ID, verdict.Signer, verdict.Record = record.ID(), record.Agent(), record.Metadata()
	}
	if verified.Attestations == nil {
		return verdict
	}
	for _, lineage := range verified.Attestations.Lineages() {
		newest := lineage[len(lineage)-1]
		record := newest.Authentic()
		verdict.Attestations = append(verdict.Attestations, toolAttestation{
			record.ID(), record.Agent(), attestation.Server(record), trust.StandingOf(newest.Report), newest.Err() == nil,
		})
	}
	if err := verified.Attestations.Incomplete(); err != nil {
		verdict.Incomplete = err.Error()
	}
	return verdict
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
		if t.Server == "" { // of one among very many, which is kept abridged
			row(label, "%s in %s (%s)", t.Signer, t.ID, t.Status)
			continue
		}
		row(label, "%s for %q in %s (%s)", t.Signer, t.Server, t.ID, t.Status)
	}
	switch {
	case verdict.Incomplete != "":
		row("attested by", "perhaps others: %s", verdict.Incomplete)
	case verdict.FailedStep == trust.StepAttestation:
		row("attested by", "no listed attester, at present")
	case len(verdict.Attestations) == 0:
		row("attested by", "nobody")
	}
	return nil
}
