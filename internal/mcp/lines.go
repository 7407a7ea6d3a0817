package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// MaxMessage is the size of the largest message.
const MaxMessage = 64 << 20

// ErrTooLarge reports a message past MaxMessage.
var ErrTooLarge = fmt.Errorf("a message is larger than the limit of %d MiB", MaxMessage>>20)

// A LineReader splits a stream into lines in linear time, which bufio.Scanner
// does not do for a long line that arrives in pieces.
type LineReader struct{ buffer *bufio.Reader }

// NewLineReader reads lines from r.
func NewLineReader(r io.Reader) *LineReader {
	return &LineReader{bufio.NewReaderSize(r, 64<<10)}
}

// Next returns a line that the caller may keep. It ends in a newline, also
// where the stream's last line does not.
func (r *LineReader) Next() ([]byte, error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := r.buffer.ReadSlice('\n')
		size += len(piece)
		switch {
		case size > MaxMessage+len("\n"):
			return nil, ErrTooLarge
		case errors.Is(err, bufio.ErrBufferFull):
			pieces = append(pieces, bytes.Clone(piece))
		case err == nil:
			return bytes.Join(append(pieces, piece), nil), nil
		case errors.Is(err, io.EOF) && size > 0:
			return bytes.Join(append(pieces, piece, []byte("\n")), nil), nil
		default:
			return nil, err
		}
	}
}
