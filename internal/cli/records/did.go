package records

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/keyfile"
)

type didFlags struct {
	document    bool
	fingerprint bool
	previous    string
	also        []string
	retired     []string
	drop        []string
	workloads   workloadFlags
}

// DIDCommand returns kedge did.
func DIDCommand(stdio *console.Console, user *identity.User) *cobra.Command {
	var flags didFlags
	command := &cobra.Command{
		Use:   "did",
		Short: "Print your DID, or the did.json to host for a did:web",
		Long: `Print your DID, or the did.json to host for a did:web. No passphrase is needed.

To rotate, write the document with the new key and --previous. The old keys stay
listed as retired, so their records still verify. A KEY is a key file, a .pub
file or a did:key; NAME= gives its key id.`,
		Example: `  kedge did
  kedge did --fingerprint
  kedge did --did did:web:example.com --document > did.json
  kedge did --did did:web:example.com --document --key new.key --previous did.json > next.json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return printDID(stdio, user, flags) },
	}
	command.Flags().BoolVar(&flags.document, "document", false, "print the did.json to host")
	command.Flags().BoolVar(&flags.fingerprint, "fingerprint", false, "print the key's fingerprint, as receipts and revocations name it")
	command.Flags().StringVar(&flags.previous, "previous", "", "start from the did.json in `FILE`, and retire its keys")
	command.Flags().StringArrayVar(&flags.also, "also", nil, "list `[NAME=]KEY` as a further current key (repeatable)")
	command.Flags().StringArrayVar(&flags.retired, "retired", nil, "list `[NAME=]KEY` as retired (repeatable)")
	command.Flags().StringArrayVar(&flags.drop, "drop", nil, "remove the stolen key with this `FINGERPRINT`: all its records stop verifying")
	flags.workloads.register(command.Flags())
	command.MarkFlagsMutuallyExclusive("document", "fingerprint")
	return command
}

func printDID(stdio *console.Console, user *identity.User, flags didFlags) error {
	if !flags.document && (flags.previous != "" || len(flags.also)+len(flags.retired)+len(flags.drop) > 0) {
		return errors.New("--previous, --also, --retired and --drop need --document")
	}
	if !flags.document && flags.workloads.count() > 0 {
		return errors.New("--workload, --org-wide-workload and --drop-workload need --document")
	}
	file, err := user.ReadKeyFile(user.KeyPath())
	if err != nil {
		return err
	}
	report, err := describeKey(user, user.KeyPath(), file.Public)
	switch {
	case err != nil:
		return err
	case flags.document:
		return printDIDDocument(stdio, report.DID, did.Method{ID: report.KeyID, Key: file.Public, Current: true}, flags)
	case stdio.JSON:
		return stdio.PrintJSON(report)
	case flags.fingerprint:
		stdio.Stdout.Line("%s", report.Fingerprint)
	default:
		stdio.Stdout.Line("%s", report.DID)
	}
	return nil
}

func printDIDDocument(stdio *console.Console, id string, own did.Method, flags didFlags) error {
	document, err := startingDIDDocument(stdio, id, flags)
	if err != nil {
		return err
	}
	also, errAlso := didMethodArguments(flags.also, true)
	retired, errRetired := didMethodArguments(flags.retired, false)
	if err := errors.Join(errAlso, errRetired); err != nil {
		return err
	}
	if document, err = document.Rotate(append(append([]did.Method{own}, also...), retired...)...); err != nil {
		return err
	}
	for _, fingerprint := range flags.drop {
		if fingerprint == own.Key.Fingerprint() {
			return exit.WithFix(errors.New("--drop names the key that you sign with"), "make a new key, and pass it with --key")
		}
		if document, err = document.Drop(fingerprint); err != nil {
			return fmt.Errorf("--drop: %w", err)
		}
	}
	if document, err = flags.workloads.apply(document); err != nil {
		return err
	}
	explainDIDDocument(stdio, document)
	_, err = terminal.JSONWriter{To: stdio.Stdout}.Write(document.JSON())
	return err
}

func explainDIDDocument(stdio *console.Console, document *did.Document) {
	for _, id := range document.Unsupported() {
		stdio.Stderr.Line("warning: %s stays in assertionMethod, since Kedge cannot read that key; to retire it, remove it by hand", terminal.Safe(id))
	}
	if address, err := did.WebURL(document.ID()); err == nil {
		stdio.Stderr.Line("Host this at %s, as application/json.", terminal.Safe(address.String()))
	} else {
		stdio.Stderr.Line("A did:key needs no hosting. For a did:web, pass --did did:web:YOUR.DOMAIN.")
	}
}

func startingDIDDocument(stdio *console.Console, id string, flags didFlags) (*did.Document, error) {
	if flags.previous == "" {
		return did.NewDocument(id)
	}
	text, err := stdio.ReadText(flags.previous)
	if err != nil {
		return nil, err
	}
	document, err := did.ParseDocument(text)
	if err != nil {
		return nil, exit.InFile(flags.previous, err)
	}
	if document.ID() != id {
		return nil, exit.WithFix(fmt.Errorf("%s describes %s, not %s", flags.previous, document.ID(), id), "name that DID with --did")
	}
	return document, nil
}

// didMethodArguments reads arguments of the form [NAME=]KEY.
func didMethodArguments(arguments []string, current bool) ([]did.Method, error) {
	var methods []did.Method
	for _, argument := range arguments {
		name, source, named := strings.Cut(argument, "=")
		if !named || strings.ContainsAny(name, `/\`) {
			name, source = "", argument
		}
		key, err := publicKeyArgument(source)
		if err != nil {
			return nil, err
		}
		methods = append(methods, did.Method{ID: name, Key: key, Current: current})
	}
	return methods, nil
}

func publicKeyArgument(source string) (did.PublicKey, error) {
	if did.IsKey(source) {
		return did.ParseKey(source)
	}
	file, err := keyfile.Read(source)
	if err != nil {
		return did.PublicKey{}, err
	}
	return file.Public, nil
}
