package client

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/export"
	"github.com/kedge-acdp/kedge/internal/spool"
	"github.com/kedge-acdp/kedge/internal/textfile"
	"github.com/kedge-acdp/kedge/trust"
)

// ErrDamagedExport marks an export that was cut short or changed.
var ErrDamagedExport = export.ErrDamaged

// An Export is a whole file from Client.Export, which stands in for its registries.
// It is safe for concurrent use.
//
// An export is unsigned. Its maker chose its DID documents, and could have left out
// a retraction or a revocation.
type Export struct {
	header  export.Header
	trailer export.Trailer
	spool   *spool.Spool
	// unread is the failure of a record that fit the filters, and may be about anything.
	unread error
}

// OpenExport reads an export to its end, in constant memory. It keeps a copy in a
// temporary file until Close.
func OpenExport(file io.Reader) (*Export, error) {
	kept, err := spool.New()
	if err != nil {
		return nil, err
	}
	e := &Export{spool: kept}
	count := 0
	e.header, e.trailer, err = export.Read(textfile.Objects(file), func(entry export.Entry, line []byte) {
		kept.Add(entryKey(entry.Kind, entry.About), line)
		if entry.Kind == export.Record {
			e.index(count, entry)
			count++
		}
	})
	if err := cmp.Or(err, kept.Err()); err != nil {
		kept.Close()
		return nil, err
	}
	return e, nil
}

func entryKey(kind export.Kind, about string) string {
	if kind == export.Related {
		kind = export.Record
	}
	return string(kind) + " " + about
}

func placeKey(place int) string                { return "place " + strconv.Itoa(place) }
func lineageKey(lineage acdp.LineageID) string { return "lineage " + string(lineage) }
func anchorKey(scheme, hash string) string     { return "anchor " + scheme + "=" + hash }

func (e *Export) index(place int, entry export.Entry) {
	e.spool.Add(placeKey(place), []byte(entry.About))
	record, err := parsed(entry.Answer, entry.Failure)
	if err != nil {
		e.unread = cmp.Or(e.unread, fmt.Errorf("the export lacks %s: %w", entry.About, err))
		return
	}
	e.spool.Add(lineageKey(record.Lineage()), []byte(entry.About))
	summary, _ := canon.Marshal([]string{entry.About, record.Agent(), record.Type()}) // they were read from JSON
	for _, anchor := range record.Anchors() {
		e.spool.Add(anchorKey(anchor.Scheme, anchor.Hash), summary)
	}
}

// entries yields the entries on something, newest first.
func (e *Export) entries(kind export.Kind, about string) iter.Seq[export.Entry] {
	return func(yield func(export.Entry) bool) {
		for line, err := range e.spool.Values(entryKey(kind, about)) {
			entry, syntaxErr := export.ParseEntry(line)
			if err := cmp.Or(err, syntaxErr); err != nil {
				entry.Failure = fmt.Errorf("%w: %w", ErrNotExported, err)
			}
			if !yield(entry) {
				return
			}
		}
	}
}

func (e *Export) newest(kind export.Kind, about string) ([]byte, error) {
	for entry := range e.entries(kind, about) {
		return entry.Answer, entry.Failure
	}
	return nil, fmt.Errorf("%s is %w", about, ErrNotExported)
}

// Close removes the temporary file. The Export's Deciders are undecided from then on.
func (e *Export) Close() { e.spool.Close() }

// Registry returns the authority whose records were exported.
func (e *Export) Registry() string { return e.header.Registry }

// Time returns when the export ended. Its verdicts are as of then.
func (e *Export) Time() time.Time { return e.trailer.Finished }

// Filters returns the parameters of the search that the records had to fit.
func (e *Export) Filters() map[string]string { return maps.Clone(e.header.Filters) }

// Len returns how many records fit the filters.
func (e *Export) Len() int { return e.trailer.Records }

// Listings yields the records that fit the filters, in the file's order, for the Results of its Decider.
func (e *Export) Listings() iter.Seq[trust.Listing] {
	return func(yield func(trust.Listing) bool) {
		for place := range e.Len() {
			id, _, err := e.spool.Newest(placeKey(place))
			listed := trust.Listed(acdp.ID(id))
			if listed.Err = err; err == nil {
				listed.Document, listed.Err = parsed(e.newest(export.Record, string(id)))
			}
			if !yield(listed) {
				return
			}
		}
	}
}

// Decider returns one that asks the export in place of the network. Of config it uses
// Documents, which outrank the export's, KeyAttesters, Notify, and Memory, which it never adds to.
func (e *Export) Decider(config trust.Config) *trust.Decider {
	source := newExportSource(e)
	return trust.New(trust.Config{
		Source: source, Documents: config.Documents, Registries: []string{e.Registry()}, KeyAttesters: config.KeyAttesters,
		Notify: config.Notify, Now: e.Time, SearchedAt: e.header.Started,
		Memory: trust.Hearsay{Own: config.Memory, Scratch: &scratchMemory{spool: e.spool, owner: rand.Text()}, Claimed: source.remembered},
	})
}

// scratchMemory holds what one Decider learns from an export.
type scratchMemory struct {
	spool *spool.Spool
	owner string
	mu    sync.Mutex
}

func (m *scratchMemory) Remember(subject string, fact []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	known, err := m.Recall(subject)
	if !slices.ContainsFunc(known, func(other []byte) bool { return bytes.Equal(other, fact) }) {
		m.spool.Add(m.owner+subject, fact)
	}
	return err
}

func (m *scratchMemory) Recall(subject string) (facts [][]byte, _ error) {
	for fact, err := range m.spool.Values(m.owner + subject) {
		if err != nil {
			return facts, err
		}
		facts = append(facts, fact)
	}
	return facts, nil
}
