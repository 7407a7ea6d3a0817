// Package textfile reads text as editors and shells save it: UTF-8 with or
// without a byte order mark, or UTF-16 with one.
package textfile

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxDocument is the size of the largest JSON document that a command reads.
const MaxDocument = 256 << 20

// ErrTooLarge reports a document past MaxDocument.
var ErrTooLarge = fmt.Errorf("larger than the limit of %d MiB for one JSON document", MaxDocument>>20)

// NewReader returns r as UTF-8 without a byte order mark. Bytes that are not
// UTF-8 pass through, so that the parser can say where they are.
func NewReader(r io.Reader) io.Reader {
	// On its own, transform would make a system call for every 4 KB.
	return transform.NewReader(bufio.NewReaderSize(r, 64<<10), unicode.BOMOverride(transform.Nop))
}

// ReadAll reads one document of at most MaxDocument bytes.
func ReadAll(r io.Reader) ([]byte, error) {
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > MaxDocument {
			return nil, ErrTooLarge
		}
	}
	text, err := io.ReadAll(io.LimitReader(NewReader(r), MaxDocument+1))
	if len(text) > MaxDocument {
		return nil, ErrTooLarge
	}
	return text, err
}
