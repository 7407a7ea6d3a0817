package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/borrow"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
	"github.com/kedge-acdp/kedge/interop/corpus"
)

// variety is how many different documents a row cycles through. On a single one,
// the processor would learn every branch.
const variety = 1000

// A contest is one table: a job, as Kedge and its rivals do it.
type contest struct {
	*bench
	runners []runner
}

type rival struct {
	name string
	runner
}

func (b *bench) contest(title string, kedge job, rivals ...rival) contest {
	c, columns := contest{b, []runner{&inProcess{job: kedge}}}, []string{"Input", "Size", "Kedge"}
	for _, r := range rivals {
		c.runners, columns = append(c.runners, r.runner), append(columns, r.name)
	}
	printHeader(title, columns...)
	return c
}

// row prints a row, with a target for each rival or none at all.
func (c contest) row(input string, texts [][]byte, targets ...target) {
	times := c.race(c.runners, texts)
	total := 0
	for _, text := range texts {
		total += len(text)
	}
	cells := []string{input, size(float64(total / len(texts))), duration(times[0])}
	targets = append(targets, make([]target, len(times))...)
	for i, time := range times[1:] {
		cells = append(cells, duration(time)+", "+targets[i].atLeast(float64(time)/float64(times[0])))
	}
	printRow(cells...)
}

func generate(n int, one func() []byte) [][]byte {
	texts := make([][]byte, n)
	for i := range texts {
		texts[i] = one()
	}
	return texts
}

// The rows of results in a usual record, and in one near the limit on metadata.
const usualRows, manyRows = 4, 450

// draft returns a draft with from half of the given rows to all of them.
func (b *bench) draft(rows int) []byte { return b.Draft(rows - b.IntN(rows/2+1)) }

// bodies returns records as the reference writes them: not in canonical order.
func (b *bench) bodies(n, rows int) [][]byte {
	check(b.Key(did.Ed25519, "").GiveTo(b.rust()))
	return generate(n, func() []byte { return b.Body(must(b.rust().Run("sign", b.draft(rows)))) })
}

func (b *bench) canonicalizing(title string) contest {
	var room []byte // each Go library may reuse its output buffer
	return b.contest(title,
		func(text []byte) (_ []byte, err error) {
			room, err = canon.AppendCanonical(room[:0], text, canon.RFC8785)
			return room, err
		},
		rival{"Rust reference", inPeer{b.rust(), "canonicalize"}},
		rival{"gowebpki/jcs", &inProcess{job: jcs.Transform}},
		rival{"jsontext", &inProcess{job: func(text []byte) ([]byte, error) {
			room = append(room[:0], text...) // it works in place
			err := (*jsontext.Value)(&room).Canonicalize()
			return room, err
		}}},
		rival{"Node", inPeer{b.node(), "canonicalize"}},
	)
}

var canonTargets = []target{0, 10, 2, 10}

func (b *bench) canonSection() {
	c := b.canonicalizing("Canonicalise")
	c.row("Arguments of a call", generate(variety, b.Arguments))
	c.row("Record", b.bodies(variety, usualRows), canonTargets...)
	c.row("Record, indented", generate(variety, func() []byte {
		text := jsontext.Value(b.bodies(1, usualRows)[0])
		check(text.Indent())
		return text
	}), canonTargets...)
	c.row("Large record", b.bodies(30, manyRows), canonTargets...)
	c.row("List of 20 tools", generate(100, func() []byte { return b.Tools(20) }), canonTargets...)
	c.row("17-digit floats", generate(20, func() []byte { return b.Floats(2000) }), 0, 1, 1, 1)
	for _, path := range b.files {
		c.row(filepath.Base(path), [][]byte{must(os.ReadFile(path))})
	}
}

func (b *bench) largeSection() {
	text := largeArray(b.bodies(5*variety, usualRows))
	b.canonicalizing("Canonicalise a large document").row("Array of records", [][]byte{text}, canonTargets...)
}

// largeArray repeats the elements until they fill 50 MB.
func largeArray(elements [][]byte) []byte {
	text := []byte("[")
	for i := 0; len(text) < 50e6; i++ {
		text = append(append(text, elements[i%len(elements)]...), ',')
	}
	text[len(text)-1] = ']'
	return text
}

func (b *bench) hashSection() {
	c := b.contest("Content hash", contentHash, rival{"Rust reference", inPeer{b.rust(), "hash"}}, rival{"Node", inPeer{b.node(), "hash"}})
	c.row("Record", b.bodies(variety, usualRows), 5, 10)
	c.row("Large record", b.bodies(30, manyRows), 5, 10)
}

func (b *bench) definitionsSection() {
	c := b.contest("Definition hashes", definitionHashes(), rival{"Node", inPeer{b.node(), "definitions"}})
	c.row("One generated tool", generate(variety, func() []byte { return b.Tools(1) }), 10)
	c.row("20 generated tools", generate(100, func() []byte { return b.Tools(20) }), 10)

	var lists [][]byte
	for _, path := range must(filepath.Glob(filepath.Join(vectors.Folder(), "mcp-tools", "*.json"))) {
		if server := strings.TrimSuffix(filepath.Base(path), ".json"); !strings.HasSuffix(server, ".expected") {
			list := must(os.ReadFile(path))
			lists = append(lists, list)
			c.row(fmt.Sprintf("`%s`, %d tools", server, len(must(contracthash.Tools(list)))), [][]byte{list}, 10)
		}
	}
	if len(lists) == 0 {
		fmt.Fprintln(os.Stderr, "bench: no lists of real servers: set KEDGE_VECTORS")
		return
	}
	c.row("These servers in turn", lists, 10)
}

func contentHash(text []byte) ([]byte, error) {
	var hash string
	err := borrow.Parse(text, func(body canon.Value) (err error) {
		hash, err = acdp.ContentHash(body)
		return err
	})
	return []byte(hash), err
}

// definitionHashes joins the hashes only so that they can be compared with Node's.
func definitionHashes() job {
	var joined []byte
	return func(list []byte) ([]byte, error) {
		tools, err := contracthash.DefinitionHashes(list, contracthash.Default)
		joined = joined[:0]
		for _, tool := range tools {
			joined = append(append(joined, tool.DefinitionHash...), ',')
		}
		return bytes.TrimSuffix(joined, []byte(",")), err
	}
}

func (b *bench) verifySection() {
	// The records are in canonical form, as Kedge's registry serves them.
	signed := func(algorithm did.Algorithm, signers, n, rows int) [][]byte {
		var key corpus.Key
		texts := make([][]byte, n)
		for i := range texts {
			if i < signers {
				key = b.Key(algorithm, "")
			}
			texts[i] = must(canon.Canonicalize(b.Body(must(key.Sign(b.draft(rows)))), canon.RFC8785))
		}
		return texts
	}
	c := b.contest("Verify", verify, rival{"Rust reference", inPeer{b.rust(), "verify"}})
	c.row("Ed25519, one signer", signed(did.Ed25519, 1, variety, usualRows), 3)
	c.row("Ed25519, one signer, members out of order", b.bodies(variety, usualRows), 3)
	c.row("Ed25519, one signer, large record", signed(did.Ed25519, 1, 30, manyRows), 3)
	c.row("Ed25519, 10,000 signers", signed(did.Ed25519, 10000, 10000, usualRows), 1.5)
	c.row("P-256, one signer", signed(did.P256, 1, variety, usualRows), 3)
	c.row("P-256, 10,000 signers", signed(did.P256, 10000, 10000, usualRows), 1.5)
}

func verify(text []byte) ([]byte, error) {
	document, err := acdp.Parse(text)
	if err != nil {
		return nil, err
	}
	record, err := new(acdp.Verifier).Verify(context.Background(), document).Record()
	if err != nil {
		return nil, err
	}
	return []byte(record.ContentHash()), nil
}

func (b *bench) signSection() {
	c := b.contest("Sign", nil, rival{"Rust reference", inPeer{b.rust(), "sign"}})
	row := func(input string, algorithm did.Algorithm, n, rows int) {
		key := b.Key(algorithm, "")
		c.runners[0] = &inProcess{job: key.Sign}
		check(key.GiveTo(b.rust()))
		c.row(input, generate(n, func() []byte { return b.draft(rows) }), 1.5)
	}
	row("Ed25519", did.Ed25519, variety, usualRows)
	row("Ed25519, large record", did.Ed25519, 30, manyRows)
	row("P-256", did.P256, variety, usualRows)
}
