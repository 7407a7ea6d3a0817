package mcp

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
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

func manifestCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	return cmdline.ParentCommand("manifest", "Write and check the attestation manifest of a release",
		manifestWriteCommand(stdio, conn), manifestCheckCommand(stdio, conn))
}

func manifestWriteCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var (
		flags   targetFlags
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
			if release.GeneratedAt, err = buildTime(); err != nil {
				return err
			}
			own, command := splitAtDash(cmd, args)
			if err := cobra.NoArgs(cmd, own); err != nil {
				return err
			}
			lists, err := readManifestTools(stdio, conn, cmd, &flags, command)
			if err != nil {
				return err
			}
			manifest, err := contracthash.NewManifest(release, lists[0], alg)
			if errors.Is(err, contracthash.ErrNoGovernedTools) {
				return exit.WithFix(err, "kedge mcp pin works with any server")
			} else if err != nil {
				return err
			}
			return writeManifest(stdio, manifest, lists, output)
		},
	}
	flags.register(cmd)
	flags.registerSavedList(cmd)
	cmdline.HashAlgFlag(cmd, &alg)
	cmd.Flags().StringVar(&release.PackageName, "package", "", "the package's `NAME`")
	cmd.Flags().StringVar(&release.PackageVersion, "package-version", "", "the release's `VERSION`")
	cmd.Flags().StringVarP(&output, "output", "o", "-", "write to `FILE`, keeping its verification notes for unchanged tools")
	_ = cmd.MarkFlagRequired("package")
	_ = cmd.MarkFlagRequired("package-version")
	return cmd
}

func buildTime() (time.Time, error) {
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
func readManifestTools(stdio *console.Console, conn *connection.Options, cmd *cobra.Command, flags *targetFlags, command []string) (lists [2][]canon.Value, err error) {
	source, err := flags.source(cmd, command)
	if err != nil {
		return lists, err
	}
	views, err := readViews(cmd.Context(), stdio, conn, source)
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

func writeManifest(stdio *console.Console, manifest *contracthash.Manifest, lists [2][]canon.Value, path string) error {
	attestations, err := checkManifest(manifest, lists)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(attestations, disagrees); i >= 0 {
		return fmt.Errorf("the definition of %q depends on the client, and a manifest holds only one", attestations[i].Tool)
	}
	if path != "-" {
		earlier, err := readManifest(stdio, path)
		if err == nil {
			manifest.KeepVerification(earlier)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return exit.WithFix(err, "that file is not replaced, since it is no manifest; remove it or choose another")
		}
	}
	text, err := manifest.Marshal()
	if err != nil {
		return err
	}
	if path == "-" {
		_, err = terminal.JSONWriter{To: stdio.Stdout}.Write(text)
		return err
	}
	if err := userfile.Replace(path, text, 0o644); err != nil {
		return err
	}
	stdio.Stderr.Line("Wrote %s to %s.", console.Counted(len(manifest.Tools), "tool"), terminal.Safe(path))
	return nil
}

func readManifest(stdio *console.Console, path string) (*contracthash.Manifest, error) {
	text, err := stdio.ReadText(path)
	if err != nil {
		return nil, err
	}
	manifest, err := contracthash.ParseManifest(text)
	return manifest, exit.InFile(path, err)
}

func manifestCheckCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var flags targetFlags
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
				return exit.WithFix(errors.New("expected one MANIFEST"), "see %s --help", cmd.CommandPath())
			}
			manifest, err := readManifest(stdio, own[0])
			if err != nil {
				return err
			}
			lists, err := readManifestTools(stdio, conn, cmd, &flags, command)
			if err != nil {
				return err
			}
			attestations, err := checkManifest(manifest, lists)
			if err != nil {
				return err
			}
			return printManifestCheck(stdio, attestations)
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

func printManifestCheck(stdio *console.Console, attestations []contracthash.Attestation) error {
	code := exit.Yes
	if slices.ContainsFunc(attestations, disagrees) {
		code = exit.No
	}
	if stdio.JSON {
		return errors.Join(stdio.PrintJSON(attestations), code.Err())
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
		stdio.Stdout.Line("%s  %s%s", stdio.Stdout.Paint(style, fmt.Sprintf("%-10s", attestation.Status)), terminal.Safe(attestation.Tool), detail)
	}
	return code.Err()
}
