package console

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

// Open opens a user's file as bytes. The path "-" is standard input.
func (c *Console) Open(path string) (io.ReadCloser, error) {
	if path != "-" {
		return os.Open(path)
	}
	// A second reader would see an empty file, and might sign its digest.
	if c.stdinTaken.Swap(true) {
		return nil, errors.New("standard input can be read only once")
	}
	// A read of standard input cannot be interrupted, but one of a pipe can.
	reader, writer := io.Pipe()
	context.AfterFunc(c.running, func() { writer.CloseWithError(c.running.Err()) })
	go func() {
		_, err := io.Copy(writer, c.Stdin)
		writer.CloseWithError(err)
	}()
	return reader, nil
}

// ReadText reads one document from a user's file, as UTF-8.
func (c *Console) ReadText(path string) ([]byte, error) {
	file, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textfile.ReadAll(file)
	return text, exit.InFile(path, err)
}

// ReadJSON reads and parses one document from a user's file.
func (c *Console) ReadJSON(path string) (canon.Value, error) {
	text, err := c.ReadText(path)
	if err != nil {
		return canon.Value{}, err
	}
	document, err := canon.Parse(text)
	return document, exit.InFile(path, err)
}
