// Package a2a holds the subcommands of kedge a2a.
package a2a

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/format/a2aartifact"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

// Command returns kedge a2a.
func Command(stdio *console.Console, conn *connection.Options) *cobra.Command {
	return cmdline.ParentCommand("a2a", "Check the artifacts of A2A agents", verifyCommand(stdio, conn))
}

type verifyFlags struct {
	policy                                  trust.Policy
	artifactID, taskID, contextID, cardPath string
}

func verifyCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var flags verifyFlags
	cmd := &cobra.Command{
		Use:   "verify FILE --signer DID",
		Short: "Check saved artifacts against their signed records",
		Long: `Check that an agent you trust published exactly this artifact, and has neither replaced nor
retracted it. FILE holds an artifact, a task or a whole response, in A2A's JSON. Of a task,
every artifact must pass.`,
		Example: `  kedge a2a verify artifact.json --signer did:web:agent.example.com
  kedge a2a verify task.json --signer $AGENT --card agent-card.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(flags.policy.Signers) == 0 {
				return exit.WithFix(errors.New("--signer is needed: anyone can sign a record"), "pass the agent's DID, from a source that you trust")
			}
			if err := cmp.Or(cmdline.CheckDIDs("signer", flags.policy.Signers...), flags.policy.Validate()); err != nil {
				return err
			}
			artifacts, err := flags.read(stdio, args[0])
			if err != nil {
				return err
			}
			c, err := conn.Client()
			if err != nil {
				return err
			}
			ctx, code := did.WithOperation(cmd.Context(), time.Now()), exit.Yes
			verify := func(held trust.HeldArtifact) *trust.ArtifactResult {
				return c.Decider().VerifyArtifact(ctx, flags.policy, held)
			}
			unprinted := artifacts
			for result := range parallel.Window(slices.Values(artifacts), trust.Parallelism, func(trust.HeldArtifact) int { return 1 }, verify) {
				if err := printResult(stdio, unprinted[0], result); err != nil {
					return err
				}
				code, unprinted = code.Worse(exit.ForVerdict(result.Err())), unprinted[1:]
			}
			return code.Err()
		},
	}
	cmd.Flags().StringArrayVar(&flags.policy.Signers, "signer", nil, "the `DID` of an agent that you trust (repeatable)")
	cmd.Flags().StringVar(&flags.policy.Type, "type", "", "demand a record of this `TYPE`")
	cmd.Flags().StringVar(&flags.artifactID, "artifact-id", "", "check only the artifact with this `ID`")
	cmd.Flags().StringVar(&flags.taskID, "task-id", "", "demand that it is of the task with this `ID` (default: the one in FILE, if any)")
	cmd.Flags().StringVar(&flags.contextID, "context-id", "", "demand that it is of the context with this `ID` (default: the one in FILE, if any)")
	cmd.Flags().StringVar(&flags.cardPath, "card", "", "demand that the Agent Card in `FILE` names no other signer")
	return cmd
}

func (f *verifyFlags) read(stdio *console.Console, path string) (artifacts []trust.HeldArtifact, _ error) {
	document, err := stdio.ReadJSON(path)
	if err != nil {
		return nil, err
	}
	saved, err := a2aartifact.Find(document)
	if err != nil {
		return nil, exit.InFile(path, err)
	}
	card, err := f.readCard(stdio)
	if err != nil {
		return nil, err
	}
	for _, artifact := range saved.Artifacts {
		if f.artifactID == "" || f.artifactID == artifact.Get("artifactId").Text() {
			artifacts = append(artifacts, trust.HeldArtifact{
				Artifact: artifact, TaskID: cmp.Or(f.taskID, saved.TaskID), ContextID: cmp.Or(f.contextID, saved.ContextID), Card: card,
			})
		}
	}
	if len(artifacts) == 0 {
		return nil, exit.InFile(path, fmt.Errorf("no artifact has the id %q", f.artifactID))
	}
	return artifacts, nil
}

func (f *verifyFlags) readCard(stdio *console.Console) (canon.Value, error) {
	if f.cardPath == "" {
		return canon.Value{}, nil
	}
	card, err := stdio.ReadJSON(f.cardPath)
	if err == nil && card.Get("capabilities").Kind() != canon.Object {
		err = exit.InFile(f.cardPath, errors.New("not an Agent Card: it has no capabilities"))
	}
	return card, err
}

type artifactVerdict struct {
	ArtifactID string       `json:"artifact_id"`
	Verdict    acdp.Outcome `json:"verdict"`
	FailedStep trust.Step   `json:"failed_step,omitempty"`
	Error      string       `json:"error,omitempty"`

	ID        acdp.ID     `json:"ctx_id,omitempty"`
	Signer    string      `json:"signer,omitempty"`
	Status    acdp.Status `json:"status,omitempty"`
	Record    canon.Value `json:"record,omitzero"`
	Unchecked []string    `json:"unchecked,omitempty"`
}

func describe(held trust.HeldArtifact, result *trust.ArtifactResult) artifactVerdict {
	verdict := artifactVerdict{ArtifactID: held.Artifact.Get("artifactId").Text(), Verdict: acdp.OutcomeOf(result.Err()), FailedStep: result.FailedStep}
	if err := result.Err(); err != nil {
		verdict.Error = err.Error()
	}
	if record := result.Record; record != nil {
		verdict.ID, verdict.Signer, verdict.Status, verdict.Record = record.ID(), record.Agent(), record.Status(), a2aartifact.RecordIn(record)
		verdict.Unchecked = slices.Clone(result.Unsigned)
		if held.TaskID == "" {
			verdict.Unchecked = append(verdict.Unchecked, "task")
		}
		if held.ContextID == "" {
			verdict.Unchecked = append(verdict.Unchecked, "context")
		}
	}
	return verdict
}

func printResult(stdio *console.Console, held trust.HeldArtifact, result *trust.ArtifactResult) error {
	defer stdio.PrintError(connection.ReadError(result.Err()))
	verdict := describe(held, result)
	if stdio.JSON {
		return stdio.PrintJSON(verdict)
	}
	stdio.Stdout.Line("%s  %s", stdio.PaintVerdict(string(verdict.Verdict)), terminal.Safe(verdict.ArtifactID))
	for _, row := range [][2]string{
		{"record", string(verdict.ID)}, {"signer", verdict.Signer}, {"status", string(verdict.Status)},
		{"completed", verdict.Record.Get("completed_at").Text()}, {"unchecked", strings.Join(verdict.Unchecked, ", ")},
	} {
		if row[1] != "" {
			stdio.Stdout.Line("  %-10s %s", row[0], terminal.Safe(row[1]))
		}
	}
	return nil
}
