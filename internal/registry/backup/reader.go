package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"iter"
	"strconv"
)

// maxEventBytes bounds one record's history, far above what a registry accepts.
const maxEventBytes = 64 << 20

var (
	// ErrDamaged marks a file that was cut short or changed.
	ErrDamaged   = errors.New("the backup is damaged")
	errNotBackup = errors.New("this is not a file that kedge backup made; if it is compressed, unpack it first")
)

// A Reader reads a backup. Nothing that it returns is known to be whole until
// Records has ended without an error.
type Reader struct {
	Header Header

	in     *bufio.Reader
	sum    hash.Hash
	next   line // read ahead, and not yet in sum
	number int
	err    error // the first; reads after it do nothing
}

// NewReader reads the start of a backup.
func NewReader(from io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReaderSize(from, maxLine), sum: sha256.New()}
	if start, err := r.in.Peek(len(magic)); string(start) != magic {
		if err != nil && err != io.EOF {
			return nil, err
		}
		return nil, errNotBackup
	}
	r.advance()
	version, _ := strconv.Atoi(string(r.next.value))
	if version > Version {
		return nil, fmt.Errorf("the backup has format version %d, and this release knows up to %d: upgrade kedge", version, Version)
	}
	if string(r.take(magic)) != strconv.Itoa(version) || version < 1 {
		r.fail("it names no format version")
	}
	if err := json.Unmarshal(r.take("header"), &r.Header); err != nil {
		r.fail("the header is malformed")
	}
	return r, r.err
}

func (r *Reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%w near line %d: %s", ErrDamaged, r.number, fmt.Sprintf(format, args...))
	}
}

func (r *Reader) advance() {
	text, err := r.in.ReadSlice('\n')
	r.number++
	word, value, _ := bytes.Cut(bytes.TrimSuffix(text, []byte{'\n'}), []byte{' '})
	r.next = line{string(word), bytes.Clone(value)}
	switch {
	case err == io.EOF:
		r.fail("it is cut short")
	case errors.Is(err, bufio.ErrBufferFull):
		r.fail("the line is too long")
	case err != nil:
		r.err = err
	case bytes.HasSuffix(value, []byte{'\r'}):
		r.fail("its line ends were changed: copy it in binary mode")
	case len(word)+1 == len(text):
		r.fail("the line has no value")
	}
}

// take returns the value of the next line, which must begin with word.
func (r *Reader) take(word string) []byte {
	if r.next.word != word {
		r.fail("the line should begin with %q", word)
	}
	if r.err != nil {
		return nil
	}
	value := r.next.value
	fmt.Fprintf(r.sum, "%s %s\n", word, value)
	r.advance()
	return value
}

// Records streams the records, and then checks the file as a whole. It ends after an error.
func (r *Reader) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for n := int64(0); n < r.Header.Size && r.err == nil; n++ {
			if record := r.record(); r.err == nil && !yield(record, nil) {
				return
			}
		}
		if r.finish(); r.err != nil {
			yield(Record{}, r.err)
		}
	}
}

func (r *Reader) record() (record Record) {
	var err error
	if record.Idempotency, err = hex.AppendDecode(nil, r.take("record")); err != nil {
		r.fail("the idempotency key is malformed")
	}
	record.Body, record.Receipt = r.take("body"), r.take("receipt")
	for size := 0; r.next.word == "event" && r.err == nil; {
		event := Event{r.take("event"), r.take("event-receipt")}
		record.Events = append(record.Events, event)
		if size += len(event.Event) + len(event.Receipt) + 64; size > maxEventBytes {
			r.fail("the record has too many events")
		}
	}
	return record
}

func (r *Reader) finish() {
	if r.next.word != "end" || !bytes.Equal(r.next.value, checksum(r.sum)) {
		r.fail("the checksum does not match")
	}
	if _, err := r.in.ReadByte(); err == nil {
		r.fail("something follows the last line")
	} else if err != io.EOF && r.err == nil {
		r.err = err
	}
}
