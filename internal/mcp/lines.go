package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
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

// longLines gather the pieces of a long line, in memory that need not be mapped anew each time.
var longLines = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Next returns a line that the caller may keep. It ends in a newline, also
// where the stream's last line does not.
func (r *LineReader) Next() ([]byte, error) {
	start := longLines.Get().(*bytes.Buffer)
	defer longLines.Put(start)
	for start.Reset(); ; {
		piece, err := r.buffer.ReadSlice('\n')
		switch size := start.Len() + len(piece); {
		case size > MaxMessage+len("\n"):
			return nil, ErrTooLarge
		case errors.Is(err, bufio.ErrBufferFull):
			start.Write(piece)
		case err == nil:
			return bytes.Join([][]byte{start.Bytes(), piece}, nil), nil
		case errors.Is(err, io.EOF) && size > 0:
			return bytes.Join([][]byte{start.Bytes(), piece, []byte("\n")}, nil), nil
		default:
			return nil, err
		}
	}
}
