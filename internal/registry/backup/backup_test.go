package backup_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedge-acdp/kedge/internal/registry/backup"
)

var sampleRecords = []backup.Record{
	{Body: []byte(`{"a b":1}`), Receipt: []byte(`{}`)},
	{Idempotency: []byte{0, 255}, Body: []byte(`1`), Receipt: []byte(`2`), Events: []backup.Event{{[]byte(`3`), []byte(`4`)}, {[]byte(`5`), []byte(`6`)}}},
}

func sample(t testing.TB) []byte {
	var file bytes.Buffer
	w, err := backup.NewWriter(&file, backup.Header{Authority: "localhost", Size: 2})
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.Write(sampleRecords[0]), w.Write(sampleRecords[1]), w.Finish()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func read(file []byte) (records []backup.Record, err error) {
	r, err := backup.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	for record, err := range r.Records() {
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

func TestRoundTrip(t *testing.T) {
	got, err := read(sample(t))
	if diff := cmp.Diff(sampleRecords, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestEveryCutChangeAndLossOfAByteIsNoticed(t *testing.T) {
	file := sample(t)
	for i := range file {
		changed := bytes.Clone(file)
		changed[i] ^= 1
		for kind, damaged := range map[string][]byte{"cut": file[:i], "change": changed, "loss": slices.Delete(bytes.Clone(file), i, i+1)} {
			if _, err := read(damaged); err == nil {
				t.Errorf("a %s at byte %d went unnoticed", kind, i)
			}
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	file := string(sample(t))
	for cause, text := range map[string]string{
		"not a file that kedge backup made": "\x1f\x8b",
		"upgrade kedge":                     "kedge-backup 3\nanything",
		"line ends were changed":            strings.ReplaceAll(file, "\n", "\r\n"),
		"something follows":                 file + file,
		"too long":                          "kedge-backup 1\nheader " + strings.Repeat("x", 5<<20),
	} {
		if _, err := read([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzReader(f *testing.F) {
	file := sample(f)
	f.Add(file)
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := read(text); err == nil && !bytes.Equal(text, file) {
			t.Errorf("another file has a matching checksum: %q", text)
		}
	})
}
