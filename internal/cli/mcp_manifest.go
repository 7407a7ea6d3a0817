package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

func (a *app) mcpManifestCommand() *cobra.Command {
	return parentCommand("manifest", "Write and check the attestation manifest of a release",
		a.mcpManifestWriteCommand(), a.mcpManifestCheckCommand())
}

func (a *app) mcpManifestWriteCommand() *cobra.Command {
	var (
		flags   mcpTargetFlags
		release contracthash.Release
		output  string
	)
	alg := contracthash.Default
	cmd := &cobra.Command{
		Use:   "write --package NAME --package-version VERSION (-- COMMAND... | --url URL | --tools FILE)",
		Short: "Write the definition hashes of a release's governed tools",
		Long: `Write the manifest of @cesteral/contract-hash for the tools that declare a contract in
annotations.cesteral. SOURCE_DATE_EPOCH sets its time, for a reproducible build.`,
		Example: `  kedge mcp manifest write --package @acme/ads-mcp --package-version 1.4.0 \
    -o dist/cesteral-manifest.json -- node dist/server.js`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if release.GeneratedAt, err = mcpBuildTime(); err != nil {
				return err
			}
			own, command := splitAtDash(cmd, args)
			if err := cobra.NoArgs(cmd, own); err != nil {
				return err
			}
			lists, err := a.readManifestTools(cmd, &flags, command)
			if err != nil {
				return err
			}
			manifest, err := contracthash.NewManifest(release, lists[0], alg)
			if errors.Is(err, contracthash.ErrNoGovernedTools) {
				return withFix(err, "kedge mcp pin works with any server")
			} else if err != nil {
				return err
			}
			return a.writeManifest(manifest, lists, output)
		},
	}
	flags.register(cmd)
	flags.registerSavedList(cmd)
	hashAlgFlag(cmd, &alg)
	cmd.Flags().StringVar(&release.PackageName, "package", "", "the package's `NAME`")
	cmd.Flags().StringVar(&release.PackageVersion, "package-version", "", "the release's `VERSION`")
	cmd.Flags().StringVarP(&output, "output", "o", "-", "write to `FILE`, keeping its verification notes for unchanged tools")
	_ = cmd.MarkFlagRequired("package")
	_ = cmd.MarkFlagRequired("package-version")
	return cmd
}

func mcpBuildTime() (time.Time, error) {
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		return time.Now(), nil
	}
	seconds, err := strconv.ParseInt(epoch, 10, 64)
	if err != nil {
		return time.Time{}, errors.New("SOURCE_DATE_EPOCH is not a number of seconds")
	}
	return time.Unix(seconds, 0), nil
}

// readManifestTools returns all of a server's tools twice: where the two clients
// see different definitions, first with the full client's, then with the minimal's.
func (a *app) readManifestTools(cmd *cobra.Command, flags *mcpTargetFlags, command []string) (lists [2][]canon.Value, err error) {
	source, err := flags.source(cmd, command)
	if err != nil {
		return lists, err
	}
	views, err := a.readMCPViews(cmd.Context(), source)
	if err != nil {
		return lists, err
	}
	all := map[string]canon.Value{}
	for i, client := range []toollock.Client{toollock.Minimal, toollock.Full, toollock.Minimal} {
		named, err := contracthash.ToolsByName(views[client].Tools)
		if err != nil {
			return lists, err
		}
		maps.Copy(all, named)
		lists[max(i-1, 0)] = slices.Collect(maps.Values(all))
	}
	return lists, nil
}

func (a *app) writeManifest(manifest *contracthash.Manifest, lists [2][]canon.Value, path string) error {
	attestations, err := checkManifest(manifest, lists)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(attestations, disagrees); i >= 0 {
		return fmt.Errorf("the definition of %q depends on the client, and a manifest holds only one", attestations[i].Tool)
	}
	if path != "-" {
		earlier, err := a.readManifest(path)
		if err == nil {
			manifest.KeepVerification(earlier)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return withFix(err, "that file is not replaced, since it is no manifest; remove it or choose another")
		}
	}
	text, err := manifest.Marshal()
	if err != nil {
		return err
	}
	if path == "-" {
		_, err = terminal.JSONWriter{To: a.out}.Write(text)
		return err
	}
	if err := replaceUserFile(path, text, 0o644); err != nil {
		return err
	}
	a.talk.Line("Wrote %s to %s.", counted(len(manifest.Tools), "tool"), terminal.Safe(path))
	return nil
}

func (a *app) readManifest(path string) (*contracthash.Manifest, error) {
	text, err := a.readText(path)
	if err != nil {
		return nil, err
	}
	manifest, err := contracthash.ParseManifest(text)
	return manifest, inFile(path, err)
}

func (a *app) mcpManifestCheckCommand() *cobra.Command {
	var flags mcpTargetFlags
	cmd := &cobra.Command{
		Use:   "check MANIFEST (-- COMMAND... | --url URL | --tools FILE)",
		Short: "Say of each tool whether a manifest attests it",
		Long: `Hash each tool under the algorithm of its own entry in the manifest, and compare.
Exits 1 if a tool is changed, missing, or governed and not listed.`,
		Example:               `  kedge mcp manifest check dist/cesteral-manifest.json -- node dist/server.js`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			own, command := splitAtDash(cmd, args)
			if len(own) != 1 {
				return withFix(errors.New("expected one MANIFEST"), "see %s --help", cmd.CommandPath())
			}
			manifest, err := a.readManifest(own[0])
			if err != nil {
				return err
			}
			lists, err := a.readManifestTools(cmd, &flags, command)
			if err != nil {
				return err
			}
			attestations, err := checkManifest(manifest, lists)
			if err != nil {
				return err
			}
			return a.printManifestCheck(attestations)
		},
	}
	flags.register(cmd)
	flags.registerSavedList(cmd)
	return cmd
}

func disagrees(attestation contracthash.Attestation) bool { return !attestation.Status.OK() }

// checkManifest gives each tool the worse of its results in the two lists, which
// hold the same names.
func checkManifest(manifest *contracthash.Manifest, lists [2][]canon.Value) ([]contracthash.Attestation, error) {
	results, err := manifest.Check(lists[0])
	if err != nil {
		return nil, err
	}
	others, err := manifest.Check(lists[1])
	for i, other := range others {
		if disagrees(other) {
			results[i] = other
		}
	}
	return results, err
}

func (a *app) printManifestCheck(attestations []contracthash.Attestation) error {
	code := exitYes
	if slices.ContainsFunc(attestations, disagrees) {
		code = exitNo
	}
	if a.json {
		return errors.Join(a.printJSON(attestations), mcpExit(code))
	}
	for _, attestation := range attestations {
		style, detail := terminal.Bad, ""
		switch attestation.Status {
		case contracthash.Attested:
			style, detail = terminal.Good, fmt.Sprintf("  (%s)", attestation.HashAlg)
		case contracthash.Ungoverned:
			style = terminal.Faint
		case contracthash.Changed:
			detail = fmt.Sprintf("  (%s: expected %s, observed %s)", attestation.HashAlg, attestation.Expected, attestation.Observed)
		}
		a.out.Line("%s  %s%s", a.out.Paint(style, fmt.Sprintf("%-10s", attestation.Status)), terminal.Safe(attestation.Tool), detail)
	}
	return mcpExit(code)
}
