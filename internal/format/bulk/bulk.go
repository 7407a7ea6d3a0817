// Package bulk is the wire format of Kedge's bulk reads, for the registry and the client.
//
// An answer is JSON Lines: a header, and then one envelope a line. So a reader can
// parse one record at a time, and a malformed one spoils no other.
package bulk

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

const (
	// Capability announces the endpoints.
	Capability = "kedge_bulk_reads"
	// DerivedCapability announces the search for what derives from many records.
	DerivedCapability = "kedge_derived_lookup"
	// MediaType is that of an answer.
	MediaType = "application/jsonl"
	// MaxItems bounds each list of a Request, and a page.
	MaxItems = 200
	// MaxRequestBytes has room for three full lists.
	MaxRequestBytes = 512 << 10
)

// A Request asks for records, and for the look-ups that go with other records.
type Request struct {
	IDs           []acdp.ID
	ContentHashes []string
	Signers       []string
	// AllCopies asks for every copy, and not only for those that have changed.
	AllCopies bool
	Log       Log
}

// Log says what a reader knows of the log. Zero stands for nothing.
type Log struct {
	// TreeSize is the size to prove inclusion at, if it covers all the records.
	TreeSize int64
	// KnownSize is the size to prove consistency with.
	KnownSize int64
}

// JSON returns the body of POST /bulk/records.
func (r Request) JSON() ([]byte, error) {
	return canon.Marshal(map[string]any{
		"ctx_ids": r.IDs, "content_hashes": r.ContentHashes, "signers": r.Signers,
		"all_copies": r.AllCopies, "tree_size": r.Log.TreeSize, "known_size": r.Log.KnownSize,
	})
}

// ParseRequest reads what JSON wrote. Each member may be left out.
func ParseRequest(text []byte) (r Request, err error) {
	document, err := canon.Parse(text)
	if err != nil || document.Kind() != canon.Object {
		return r, acdp.Errorf(acdp.SchemaViolation, "the request must be a JSON object")
	}
	for name, value := range document.Members() {
		valid := false
		switch name {
		case "ctx_ids":
			r.IDs, valid = listOf[acdp.ID](value, isID)
		case "content_hashes":
			r.ContentHashes, valid = listOf[string](value, acdp.IsHash)
		case "signers":
			r.Signers, valid = listOf[string](value, acdp.IsDID)
		case "all_copies":
			r.AllCopies, valid = value.Bool(), value.Kind() == canon.Bool
		case "tree_size":
			r.Log.TreeSize, valid = value.Int()
		case "known_size":
			r.Log.KnownSize, valid = value.Int()
		default:
			return Request{}, acdp.Errorf(acdp.SchemaViolation, "the request has an unknown member")
		}
		if !valid || r.Log.TreeSize < 0 || r.Log.KnownSize < 0 {
			return Request{}, acdp.Errorf(acdp.SchemaViolation, "%s is malformed, or has more than %d items", name, MaxItems)
		}
	}
	return r, nil
}

func isID(text string) bool {
	_, err := acdp.ParseID(text)
	return err == nil
}

func listOf[T ~string](array canon.Value, isValid func(string) bool) (list []T, valid bool) {
	if array.Kind() != canon.Array || array.Len() > MaxItems {
		return nil, false
	}
	for _, element := range array.Elements() {
		if !isValid(element.Text()) {
			return nil, false
		}
		list = append(list, T(element.Text()))
	}
	return list, true
}

// An Answer has as much as fits. What it says nothing of must be asked again.
type Answer struct {
	// Listed and Next are a page of a search. Next is "" on the last.
	Listed []acdp.ID
	Next   string

	// Served names the Envelopes, which have their log_inclusion at TreeSize.
	Served    []acdp.ID
	Envelopes [][]byte
	TreeSize  int64
	// Refused has the error envelope that a single read would get.
	Refused map[acdp.ID]canon.Raw

	// Copies has, by content hash, all that the look-up of copies would list.
	Copies map[string][]acdp.ID
	// Revocations has, by signer, the envelopes of all that a search for revocations would list.
	Revocations map[string][]canon.Raw
	// Consistency is the proof between the known size and TreeSize, if they differ.
	Consistency canon.Raw
}

// Lines returns the answer as it is sent.
func (a *Answer) Lines() ([]byte, error) {
	header := map[string]any{
		"listed": a.Listed, "served": a.Served, "tree_size": a.TreeSize,
		"refused": a.Refused, "copies": a.Copies, "revocations": a.Revocations,
	}
	if a.Next != "" {
		header["next_cursor"] = a.Next
	}
	if a.Consistency != nil {
		header["log_consistency"] = a.Consistency
	}
	first, err := canon.Marshal(header)
	return bytes.Join(append(append([][]byte{first}, a.Envelopes...), nil), []byte{'\n'}), err
}

// maxHeaderBytes is far above what a registry sends, and bounds what parsing takes.
const maxHeaderBytes = 2 << 20

// ParseAnswer reads what Lines wrote. Only its Envelopes share memory with text.
func ParseAnswer(text []byte) (*Answer, error) {
	first, rest, _ := bytes.Cut(text, []byte{'\n'})
	if len(first) > maxHeaderBytes {
		return nil, fmt.Errorf("the first line of a bulk answer has more than %d bytes", maxHeaderBytes)
	}
	header, err := canon.Parse(bytes.Clone(first))
	if err != nil {
		return nil, fmt.Errorf("the first line of a bulk answer: %w", err)
	}
	a := &Answer{
		Next: header.Get("next_cursor").Text(), Consistency: header.Get("log_consistency").Raw(),
		Refused: map[acdp.ID]canon.Raw{}, Copies: map[string][]acdp.ID{}, Revocations: map[string][]canon.Raw{},
	}
	a.TreeSize, _ = header.Get("tree_size").Int()
	var isListed, isServed bool
	a.Listed, isListed = listOf[acdp.ID](header.Get("listed"), isID)
	a.Served, isServed = listOf[acdp.ID](header.Get("served"), isID)
	if !isListed || !isServed || header.Get("next_cursor").Exists() && a.Next == "" || bytes.Count(rest, []byte{'\n'}) != len(a.Served) {
		return nil, errors.New("a bulk answer is malformed, or cut short")
	}
	a.Envelopes = bytes.Split(rest, []byte{'\n'})[:len(a.Served)]
	for id, refusal := range header.Get("refused").Members() {
		a.Refused[acdp.ID(id)] = refusal.Raw()
	}
	a.readLookUps(header)
	return a, nil
}

// readLookUps leaves out what is malformed, which must not pass for "none".
func (a *Answer) readLookUps(header canon.Value) {
	for hash, listed := range header.Get("copies").Members() {
		if ids, valid := listOf[acdp.ID](listed, isID); valid {
			a.Copies[hash] = ids
		}
	}
	for signer, listed := range header.Get("revocations").Members() {
		var envelopes []canon.Raw
		valid := listed.Kind() == canon.Array
		for _, envelope := range listed.Elements() {
			envelopes, valid = append(envelopes, envelope.Raw()), valid && envelope.Get("body").Kind() == canon.Object
		}
		if valid {
			a.Revocations[signer] = envelopes
		}
	}
}
