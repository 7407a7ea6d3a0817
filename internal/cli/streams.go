package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

// open opens a user's file as bytes. The path "-" is standard input.
func (a *app) open(path string) (io.ReadCloser, error) {
	if path != "-" {
		return os.Open(path)
	}
	// A second reader would see an empty file, and might sign its digest.
	if a.stdinTaken.Swap(true) {
		return nil, errors.New("standard input can be read only once")
	}
	// A read of standard input cannot be interrupted, but one of a pipe can.
	reader, writer := io.Pipe()
	context.AfterFunc(a.running, func() { writer.CloseWithError(a.running.Err()) })
	go func() {
		_, err := io.Copy(writer, a.stdin)
		writer.CloseWithError(err)
	}()
	return reader, nil
}

// readText reads one document from a user's file, as UTF-8.
func (a *app) readText(path string) ([]byte, error) {
	file, err := a.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textfile.ReadAll(file)
	return text, inFile(path, err)
}

// inFile names the file that err is about. It returns nil for nil.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	if path == "-" {
		path = "standard input"
	}
	return fmt.Errorf("%s: %w", path, err)
}

// fileArgument returns a command's optional FILE, or "-" without one.
func fileArgument(args []string) string {
	if len(args) == 0 {
		return "-"
	}
	return args[0]
}

// printJSON prints a result on one line.
func (a *app) printJSON(result any) error { return writeJSON(a.out, result) }

func writeJSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(terminal.JSONWriter{To: w})
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
