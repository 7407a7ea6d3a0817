// Package export is the format of an export: JSON Lines with a header, entries and a
// trailer. An entry is an answer that verifying the records took. docs/export.md
// describes it, and what users have saved must stay readable.
package export

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// Version is the value of a header's kedge_export.
const Version = 1

// A Header says what was asked for.
type Header struct {
	Registry string `json:"registry"`
	// Filters are the parameters of the search, by their names in RFC-ACDP-0005.
	Filters map[string]string `json:"filters"`
	// LoggedIn is false where only public records could be seen.
	LoggedIn bool      `json:"logged_in"`
	Started  time.Time `json:"started_at"`
}

// A Trailer shows that the file is whole.
type Trailer struct {
	Records  int       `json:"records"`
	Finished time.Time `json:"finished_at"`
}

// A Kind says what an Entry answers.
type Kind string

// The kinds, each with what its entries are about.
const (
	Record       Kind = "record"       // a ctx_id that fits the filters
	Related      Kind = "related"      // any other ctx_id: a copy, a part, a source
	Revocation   Kind = "revocation"   // a ctx_id that a search for revocations lists
	Proof        Kind = "proof"        // a ctx_id whose envelope lacks its log_inclusion
	Search       Kind = "search"       // an authority, ? and a query
	Document     Kind = "did_document" // a DID
	Capabilities Kind = "capabilities" // an authority
	History      Kind = "log_history"  // an authority whose log failed a check
	Remembered   Kind = "remembered"   // a subject in the exporter's memory of withdrawals
)

var kinds = []Kind{Record, Related, Revocation, Proof, Search, Document, Capabilities, History, Remembered}

// An Entry has an answer, or a failure, or a part of an answer and a failure.
type Entry struct {
	Kind    Kind
	About   string
	Answer  []byte // JSON
	Failure error
}

// IsHeader reports whether a file that begins with this object is an export.
func IsHeader(object []byte) bool {
	value, _ := canon.Parse(object)
	return value.Get("kedge_export").Exists() && !value.Get("signature").Exists()
}

// A checksum covers the canonical form of each line, so a file may be laid out anew.
type checksum struct{ hash hash.Hash }

func newChecksum() checksum { return checksum{sha256.New()} }

func (c checksum) add(line []byte) {
	c.hash.Write(line)
	c.hash.Write([]byte{'\n'})
}

func (c checksum) String() string { return fmt.Sprintf("sha256:%x", c.hash.Sum(nil)) }
