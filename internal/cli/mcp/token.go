package mcp

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

const (
	tokenSecretVariable         = "KEDGE_TOKEN_SECRET"
	tokenPreviousSecretVariable = "KEDGE_TOKEN_PREVIOUS_SECRET"
)

func tokenCommand(stdio *console.Console) *cobra.Command {
	return cmdline.ParentCommand("token", "Mint and verify decision tokens, which approve one call of a tool",
		tokenMintCommand(stdio), tokenVerifyCommand(stdio))
}

// tokenFlags describe the call that a token is about, and the parties to it.
type tokenFlags struct {
	tools, manifest, args        string
	secretFile, issuer, audience string
	alg                          canon.Algorithm
}

func (f *tokenFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.tools, "tools", "", "`FILE` with the tool's definition, or a list that holds it")
	flags.StringVar(&f.manifest, "manifest", "", "attestation manifest `FILE` that the tool must agree with; it sets the algorithm")
	flags.StringVar(&f.args, "args", "", "`FILE` with the call's arguments (default: none)")
	flags.StringVar(&f.secretFile, "secret-file", "", "`FILE` with the shared secret (default: $"+tokenSecretVariable+")")
	flags.StringVar(&f.issuer, "issuer", contracthash.DefaultIssuer, "`NAME` of the token's issuer")
	flags.StringVar(&f.audience, "audience", contracthash.DefaultAudience, "`NAME` of the token's audience")
	f.alg = contracthash.Default
	cmdline.HashAlgFlag(cmd, &f.alg)
	_ = cmd.MarkFlagRequired("tools")
	cmd.MarkFlagsMutuallyExclusive("manifest", "alg")
}

func tokenMintCommand(stdio *console.Console) *cobra.Command {
	var (
		call    tokenFlags
		minter  contracthash.Minter
		subject string
	)
	cmd := &cobra.Command{
		Use:     "mint TOOL",
		Short:   "Print a token that approves one call",
		Example: `  kedge mcp token mint update_budget --tools tools.json --args call.json --subject ops --secret-file secret`,
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			contract, callArgs, err := readTokenCall(stdio, call, args[0])
			if err != nil {
				return err
			}
			if minter.Secret, err = readTokenSecret(stdio, call.secretFile, tokenSecretVariable); err != nil {
				return err
			}
			if minter.Secret == "" {
				return withTokenSecretFix(errors.New("there is no secret to sign with"))
			}
			minter.Issuer, minter.Audience = call.issuer, call.audience
			token, err := minter.Mint(subject, contract, callArgs)
			if err != nil {
				return err
			}
			if stdio.JSON {
				return stdio.PrintJSON(map[string]string{"token": token, "header": contracthash.TokenHeader})
			}
			stdio.Stdout.Line("%s", token)
			return nil
		},
	}
	call.register(cmd)
	cmd.Flags().StringVar(&subject, "subject", "", "`NAME` of whoever approves the call")
	cmd.Flags().DurationVar(&minter.Lifetime, "lifetime", contracthash.DefaultLifetime, "how long the token is good for")
	cmd.Flags().StringVar(&minter.KeyID, "kid", "", "`NAME` of the verifier's secret, current or previous (default: it tries both)")
	_ = cmd.MarkFlagRequired("subject")
	return cmd
}

func tokenVerifyCommand(stdio *console.Console) *cobra.Command {
	var (
		call         tokenFlags
		previousFile string
		spent        spentTokenFolder
	)
	cmd := &cobra.Command{
		Use:   "verify TOOL [TOKEN_FILE]",
		Short: "Check that a token approves a call, and spend it",
		Long: `Check that a token approves a call, spend it, and print the reason code. The token is
read from TOKEN_FILE or standard input. The exit code is 0 for OK, 2 for
SECRET_UNCONFIGURED, 3 for JTI_STORE_ERROR, and 1 for every other reason.`,
		Example: `  kedge mcp token verify update_budget token.txt --tools tools.json --args call.json --secret-file secret`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			contract, callArgs, err := readTokenCall(stdio, call, args[0])
			if err != nil {
				return err
			}
			secret, secretErr := readTokenSecret(stdio, call.secretFile, tokenSecretVariable)
			previous, previousErr := readTokenSecret(stdio, previousFile, tokenPreviousSecretVariable)
			token, tokenErr := stdio.ReadText(cmdline.FileArgument(args[1:]))
			if err := errors.Join(secretErr, previousErr, tokenErr); err != nil {
				return err
			}
			verifier := contracthash.Verifier{Secret: secret, PreviousSecret: previous, Issuer: call.issuer, Audience: call.audience, Replays: spent}
			decision, err := verifier.Verify(cmd.Context(), strings.TrimSpace(string(token)), contract, callArgs)
			return reportToken(stdio, decision, err)
		},
	}
	call.register(cmd)
	cmd.Flags().StringVar(&previousFile, "previous-secret-file", "", "`FILE` with the secret before a rotation (default: $"+tokenPreviousSecretVariable+")")
	cmd.Flags().StringVar(&spent.path, "spent", filepath.Join(userfile.DataFolder(), "spent-tokens"), "`DIR` that remembers spent tokens")
	cmd.Flags().BoolVar(&spent.dryRun, "dry-run", false, "make every check, but leave the token unspent")
	return cmd
}

func reportToken(stdio *console.Console, decision contracthash.Decision, refusal error) error {
	reason := contracthash.ReasonOf(refusal)
	switch {
	case stdio.JSON:
		if err := stdio.PrintJSON(map[string]any{"ok": refusal == nil, "reason_code": reason, "claims": decision.Claims}); err != nil {
			return err
		}
	case refusal == nil:
		stdio.Stdout.Line("%s", stdio.Stdout.Paint(terminal.Good, string(reason)))
		stdio.Stderr.Line("Approved by %s.", terminal.Safe(decision.Subject))
	default:
		stdio.Stdout.Line("%s", stdio.Stdout.Paint(terminal.Bad, string(reason)))
	}
	switch reason {
	case contracthash.OK:
		return nil
	case contracthash.SecretUnconfigured:
		return withTokenSecretFix(refusal)
	case contracthash.JTIStoreError:
		return exit.Undecided.Because(refusal)
	}
	return exit.No.Because(refusal)
}

func withTokenSecretFix(err error) error {
	return exit.WithFix(err, "give --secret-file or set %s", tokenSecretVariable)
}

// readTokenSecret reads a secret from a file, without its line ending, or from a variable.
func readTokenSecret(stdio *console.Console, path, variable string) (string, error) {
	if path == "" {
		return os.Getenv(variable), nil
	}
	text, err := stdio.ReadText(path)
	return strings.TrimRight(string(text), "\r\n"), err
}

func readTokenCall(stdio *console.Console, f tokenFlags, name string) (contract contracthash.Contract, args canon.Value, err error) {
	tool, err := readNamedTool(stdio, f.tools, name)
	if err != nil {
		return contract, args, err
	}
	if f.manifest != "" {
		contract, err = readAttestedContract(stdio, f.manifest, tool)
	} else {
		contract, err = contracthash.ContractOf(tool, f.alg)
	}
	if err != nil {
		return contract, args, fmt.Errorf("tool %q: %w", name, err)
	}
	if f.args != "" {
		args, err = stdio.ReadJSON(f.args)
	}
	return contract, args, err
}

func readNamedTool(stdio *console.Console, path, name string) (canon.Value, error) {
	document, err := stdio.ReadJSON(path)
	if err != nil {
		return canon.Value{}, err
	}
	tools, err := contracthash.Tools(document)
	if err != nil {
		return canon.Value{}, exit.InFile(path, err)
	}
	byName, err := contracthash.ToolsByName(tools)
	if err == nil && !byName[name].Exists() {
		err = fmt.Errorf("it holds no tool named %q", name)
	}
	return byName[name], exit.InFile(path, err)
}

func readAttestedContract(stdio *console.Console, path string, tool canon.Value) (contracthash.Contract, error) {
	manifest, err := readManifest(stdio, path)
	if err != nil {
		return contracthash.Contract{}, err
	}
	i := slices.IndexFunc(manifest.Tools, func(e contracthash.Entry) bool { return e.ToolName == tool.Get("name").Text() })
	if i < 0 {
		return contracthash.Contract{}, exit.No.Because(fmt.Errorf("%s does not list it", path))
	}
	entry := manifest.Tools[i]
	hash, err := contracthash.DefinitionHash(tool, entry.Algorithm())
	if err == nil && hash != entry.DefinitionHash {
		err = exit.No.Because(fmt.Errorf("its definition is not the one that %s attests", path))
	}
	return entry.Contract(tool), err
}
