package export

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

// ErrDamaged marks an export that was cut short or changed.
var ErrDamaged = errors.New("the export is not whole")

// Read passes each entry of a file to visit, with its line in canonical form for
// ParseEntry. No entry is to be relied on unless Read returns no error.
func Read(objects iter.Seq2[textfile.Object, error], visit func(entry Entry, line []byte)) (Header, Trailer, error) {
	r := reader{sum: newChecksum(), visit: visit}
	for object, err := range objects {
		if err == nil {
			err = r.take(object)
		}
		switch {
		case err != nil && r.hasHeader:
			return Header{}, Trailer{}, fmt.Errorf("%w: %w", ErrDamaged, err)
		case err != nil:
			return Header{}, Trailer{}, err
		}
	}
	if !r.hasTrailer {
		return Header{}, Trailer{}, fmt.Errorf("%w: it is cut short after %d records", ErrDamaged, r.records)
	}
	return r.header, r.trailer, nil
}

type reader struct {
	sum   checksum
	visit func(Entry, []byte)

	header                Header
	trailer               Trailer
	hasHeader, hasTrailer bool
	records               int
}

func (r *reader) take(object textfile.Object) error {
	line, err := canon.Parse(object.Text)
	if err == nil {
		line, err = line.Canonical()
	}
	switch {
	case err != nil:
		return object.Locate(err)
	case !r.hasHeader:
		return r.takeHeader(line)
	case r.hasTrailer:
		return fmt.Errorf("line %d follows its end", object.Line)
	case line.Get("kind").Text() == "end":
		return r.takeTrailer(line)
	}
	entry := entryIn(line)
	if !slices.Contains(kinds, entry.Kind) || entry.Answer == nil && entry.Failure == nil {
		return fmt.Errorf("line %d is no entry", object.Line)
	}
	if entry.Kind == Record {
		r.records++
	}
	r.sum.add(line.Raw())
	r.visit(entry, line.Raw())
	return nil
}

func (r *reader) takeHeader(line canon.Value) error {
	if version, _ := line.Get("kedge_export").Int(); version > Version {
		return fmt.Errorf("this export has version %d, and needs a newer Kedge", version)
	} else if version != Version {
		return errors.New("this is not an export: it lacks the first line that kedge export writes")
	}
	r.sum.add(line.Raw())
	r.hasHeader = true
	return json.Unmarshal(line.Raw(), &r.header)
}

func (r *reader) takeTrailer(line canon.Value) error {
	r.sum.add(line.Filter(func(name string) bool { return name != "checksum" }).Raw())
	if err := json.Unmarshal(line.Raw(), &r.trailer); err != nil {
		return err
	}
	if r.trailer.Records != r.records {
		return fmt.Errorf("it has %d of its %d records", r.records, r.trailer.Records)
	}
	if r.hasTrailer = line.Get("checksum").Text() == r.sum.String(); !r.hasTrailer {
		return errors.New("its checksum does not fit, so it was changed")
	}
	return nil
}

// ParseEntry reads a line that Read has passed on.
func ParseEntry(line []byte) (Entry, error) {
	value, err := canon.Parse(line)
	return entryIn(value), err
}

func entryIn(line canon.Value) Entry {
	entry := Entry{Kind: Kind(line.Get("kind").Text()), About: line.Get("about").Text(), Failure: parseFailure(line.Get("failure"))}
	if answer := line.Get("answer"); answer.Exists() {
		entry.Answer = answer.Raw()
	}
	return entry
}
