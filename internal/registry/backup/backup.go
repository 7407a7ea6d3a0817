// Package backup reads and writes the file that kedge backup makes.
//
// The file is lines of UTF-8, each a word, a space and a value:
//
//	kedge-backup 2
//	header JSON
//	record IDEMPOTENCY      for each record, in the order of the log; hex, may be empty
//	body JSON
//	receipt JSON
//	event JSON              for each of its events
//	event-receipt JSON
//	end sha256:HEX          the hash of all bytes before this line
//
// Documents stand as they were signed, each on a line of its own. Nothing that
// can be derived from them is in the file, and no secret is.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"time"
)

// Version is the version of the format that this package writes. Version 1 had no stolen keys,
// and no stubs in place of withheld bodies.
const Version = 2

const (
	magic = "kedge-backup"
	// maxLine is well above the largest body.
	maxLine = 4 << 20
)

// A Header describes the registry that a backup was made from.
type Header struct {
	Authority   string    `json:"authority"`
	LogInstance string    `json:"log_instance"`
	Size        int64     `json:"tree_size"`
	Root        string    `json:"root_hash"`
	Keys        []string  `json:"keys"` // public keys as did:key, oldest first
	CurrentKey  string    `json:"current_key"`
	Final       bool      `json:"final"` // the source was sealed, so its log ends here
	Time        time.Time `json:"time"`
	// LeftOut is how many records of a damaged store are missing. Size and Root are those of the rest.
	LeftOut int64 `json:"left_out,omitempty"`

	StolenKeys []StolenKey `json:"stolen_keys,omitempty"`
}

// A StolenKey is one of a header's keys that has been in other hands.
type StolenKey struct {
	Key     string    `json:"key"`
	Since   time.Time `json:"since"`
	Dropped bool      `json:"dropped"` // from the DID document, as the last step of a recovery
}

// A Record is the documents of one entry of the log.
type Record struct {
	Idempotency   []byte // nil without a key
	Body, Receipt []byte
	Events        []Event
}

// An Event is a lifecycle event and its receipt.
type Event struct{ Event, Receipt []byte }

// A Writer writes a backup, which is not valid until Finish.
type Writer struct {
	out *bufio.Writer // keeps its first error
	sum hash.Hash
}

// NewWriter starts a backup.
func NewWriter(to io.Writer, header Header) (*Writer, error) {
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	w := &Writer{bufio.NewWriterSize(to, 256<<10), sha256.New()}
	return w, w.lines(line{magic, fmt.Append(nil, Version)}, line{"header", text})
}

type line struct {
	word  string
	value []byte
}

func (w *Writer) lines(lines ...line) error {
	both := io.MultiWriter(w.sum, w.out)
	for _, l := range lines {
		if bytes.IndexByte(l.value, '\n') >= 0 || len(l.word)+len(l.value)+2 > maxLine {
			return fmt.Errorf("a %s does not fit on one line", l.word)
		}
		if _, err := fmt.Fprintf(both, "%s %s\n", l.word, l.value); err != nil {
			return err
		}
	}
	return nil
}

// Write adds the next record.
func (w *Writer) Write(record Record) error {
	lines := []line{{"record", hex.AppendEncode(nil, record.Idempotency)}, {"body", record.Body}, {"receipt", record.Receipt}}
	for _, event := range record.Events {
		lines = append(lines, line{"event", event.Event}, line{"event-receipt", event.Receipt})
	}
	return w.lines(lines...)
}

// Finish writes the checksum.
func (w *Writer) Finish() error {
	if err := w.lines(line{"end", checksum(w.sum)}); err != nil {
		return err
	}
	return w.out.Flush()
}

func checksum(sum hash.Hash) []byte { return hex.AppendEncode([]byte("sha256:"), sum.Sum(nil)) }
