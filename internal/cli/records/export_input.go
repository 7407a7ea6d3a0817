package records

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/trust"
)

// An openExport is a user's export, with the decider that asks it.
type openExport struct {
	*client.Export
	decider *trust.Decider
}

// offlineConfig is for a Decider that asks no registry.
func offlineConfig(stdio *console.Console, conn *connection.Options, documents did.Documents) (trust.Config, error) {
	keyAttesters, err := conn.KeyAttesters()
	return trust.Config{Documents: documents, KeyAttesters: keyAttesters, Memory: connection.BatchMemory(), Notify: stdio.Note}, err
}

// readExport says what the verdicts from the file will be as of.
func readExport(stdio *console.Console, path string, file io.Reader, config trust.Config) (*openExport, error) {
	export, err := client.OpenExport(file)
	if errors.Is(err, client.ErrDamagedExport) {
		return nil, exit.Undecided.Because(exit.WithFix(exit.InFile(path, err), "copy the file again, or make a new one with kedge export"))
	} else if err != nil {
		return nil, exit.InFile(path, err)
	}
	scope := []string{export.Registry()}
	for _, name := range slices.Sorted(maps.Keys(export.Filters())) {
		scope = append(scope, name+"="+export.Filters()[name])
	}
	stdio.Note(fmt.Sprintf("as of %s, by an export of %s (%s)", acdp.FormatTime(export.Time()), console.Counted(export.Len(), "record"), strings.Join(scope, ", ")))
	return &openExport{export, export.Decider(config)}, nil
}

// readExportAt is readExport for a path, and the paths of DID documents.
func readExportAt(stdio *console.Console, conn *connection.Options, path string, documentPaths []string) (*openExport, error) {
	documents, err := readDIDDocuments(stdio, documentPaths)
	if err != nil {
		return nil, err
	}
	config, err := offlineConfig(stdio, conn, documents)
	if err != nil {
		return nil, err
	}
	file, err := stdio.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readExport(stdio, path, file, config)
}

const notExportedFix = "export again with fewer filters, for --strict with --sources, and for keyless records with --key-attester"
