package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
)

// A TooLargeError is a document past the limit that its reader set, in bytes.
type TooLargeError int

func (e TooLargeError) Error() string { return fmt.Sprintf("larger than the limit of %d MiB", e>>20) }

// A Line is a line of JSON Lines that is not blank, or a whole document.
type Line struct {
	Object
	// Err is set in place of Text for a line that is too long. Later lines can still be read.
	Err error
}

// Documents reads a file that is either JSON Lines or one JSON document, and says which.
// Unlike Objects, it gets past a broken line. An error ends the sequence.
func Documents(r io.Reader, limit int) (documents iter.Seq2[Line, error], isLines bool) {
	reader := &lineReader{from: bufio.NewReader(NewReader(r)), limit: limit}
	first, err := reader.next(true)
	var second Line
	if err == nil {
		second, err = reader.next(true)
	}
	if second.Line == 0 || !areLines(first, second) {
		return func(yield func(Line, error) bool) { yield(reader.whole(err)) }, false
	}
	reader.kept = nil
	return func(yield func(Line, error) bool) {
		if !yield(first, nil) {
			return
		}
		for line := second; yield(line, nil); {
			if line, err = reader.next(false); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(Line{}, err)
				}
				return
			}
		}
	}, true
}

// areLines reports whether a file that begins so cannot be one document.
func areLines(first, second Line) bool {
	if bytes.HasPrefix(second.Text, []byte("{")) {
		return first.Err != nil || !bytes.ContainsAny(bytes.TrimSpace(first.Text)[len(bytes.TrimSpace(first.Text))-1:], "[:,")
	}
	_, err := canon.Parse(first.Text)
	return err == nil
}

type lineReader struct {
	from         *bufio.Reader
	limit, count int
	// kept is the start of the file, until it is known to be JSON Lines.
	kept []byte
}

// next returns the next line that is not blank, or io.EOF.
func (r *lineReader) next(keep bool) (Line, error) {
	for {
		var text []byte
		err := bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) {
			var piece []byte
			if piece, err = r.from.ReadSlice('\n'); len(text) <= r.limit {
				text = append(text, piece...)
			}
		}
		if keep && len(r.kept) <= r.limit {
			r.kept = append(r.kept, text...)
		}
		line := Line{Object: Object{Line: r.count + 1, Column: 1}}
		switch r.count++; {
		case err != nil && !errors.Is(err, io.EOF):
			return Line{}, err
		case len(text) > r.limit:
			line.Err = TooLargeError(r.limit)
			return line, nil
		case len(bytes.TrimSpace(text)) > 0:
			line.Text = bytes.TrimRight(text, "\r\n")
			return line, nil
		case err != nil:
			return Line{}, err
		}
	}
}

// whole returns all of the file as one document.
func (r *lineReader) whole(earlier error) (Line, error) {
	var rest []byte
	err := earlier
	if err == nil {
		rest, err = io.ReadAll(io.LimitReader(r.from, int64(r.limit+1)))
	}
	switch text := slices.Concat(r.kept, rest); {
	case err != nil && !errors.Is(err, io.EOF):
		return Line{}, err
	case len(text) > r.limit:
		return Line{}, TooLargeError(r.limit)
	default:
		return Line{Object: Object{text, 1, 1}}, nil
	}
}
