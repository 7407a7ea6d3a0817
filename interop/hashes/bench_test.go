package hashes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/vectors"
)

func toolList(b *testing.B, server string) []byte {
	return vectors.Read(b, "mcp-tools", server+".json")
}

// indentedRecord is a publish request from the ACDP specification.
func indentedRecord(b *testing.B) []byte {
	return vectors.Read(b, "acdp", "examples", "publish", "data-snapshot-publish-request.json")
}

// compactRecord has no white space, but its members are still out of order.
func compactRecord(b *testing.B) []byte {
	var compact bytes.Buffer
	check(b, json.Compact(&compact, indentedRecord(b)))
	return compact.Bytes()
}

func floats(*testing.B) []byte {
	g, numbers := newGenerator(1), make([]string, 2000)
	for i := range numbers {
		numbers[i] = strconv.FormatFloat(g.NormFloat64()*1000, 'g', 17, 64)
	}
	return fmt.Appendf(nil, "[%s]", strings.Join(numbers, ","))
}

// BenchmarkCanonicalize times text to RFC 8785 text. Each result is checked.
func BenchmarkCanonicalize(b *testing.B) {
	peers := []struct {
		name string
		run  func(room, text []byte) ([]byte, error)
	}{
		{"kedge", func(room, text []byte) ([]byte, error) { return canon.AppendCanonical(room, text, canon.RFC8785) }},
		{"gowebpki", func(_, text []byte) ([]byte, error) { return jcs.Transform(text) }},
		{"jsontext", func(room, text []byte) ([]byte, error) {
			value := jsontext.Value(append(room, text...)) // it works in place
			err := value.Canonicalize()
			return value, err
		}},
	}
	for _, input := range []struct {
		name string
		read func(*testing.B) []byte
	}{
		{"record", compactRecord},
		{"indented", indentedRecord},
		{"tools", func(b *testing.B) []byte { return toolList(b, "playwright") }},
		{"floats", floats},
	} {
		b.Run(input.name, func(b *testing.B) {
			text := input.read(b)
			want, err := canon.Canonicalize(text, canon.RFC8785)
			check(b, err)
			for _, peer := range peers {
				b.Run(peer.name, func(b *testing.B) {
					b.SetBytes(int64(len(text)))
					b.ReportAllocs()
					var got []byte
					for b.Loop() {
						got, err = peer.run(got[:0], text)
						check(b, err)
					}
					agree(b, string(got), string(want))
				})
			}
			benchmarkNode(b, request{Job: "canonicalize", Text: string(text), Alg: canon.RFC8785}, string(want))
		})
	}
}

// BenchmarkDefinitionHashes times a real server's tools/list response to the hash
// of each of its tools.
func BenchmarkDefinitionHashes(b *testing.B) {
	for _, server := range []string{"everything", "filesystem", "memory", "playwright", "context7-2026-07-28"} {
		b.Run(server, func(b *testing.B) {
			text := toolList(b, server)
			b.Run("kedge", func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					definitionHashes(b, text)
				}
			})
			want := strings.Join(definitionHashes(b, text), ",")
			benchmarkNode(b, request{Job: "definitions", Text: string(text), Alg: contracthash.Default}, want)
		})
	}
}

func definitionHashes(b *testing.B, list []byte) []string {
	tools, err := contracthash.Tools(list)
	check(b, err)
	hashes := make([]string, len(tools))
	for i, tool := range tools {
		hashes[i], err = contracthash.DefinitionHash(tool, contracthash.Default)
		check(b, err)
	}
	return hashes
}

// benchmarkNode runs the loop inside one Node process, after warming it up.
func benchmarkNode(b *testing.B, job request, want string) {
	node := startOracle(b)
	var got string
	job.Times = 1 + 2<<20/len(job.Text)
	node.ask(b, job, &got)
	b.Run("node", func(b *testing.B) {
		b.SetBytes(int64(len(job.Text)))
		job.Times = b.N
		node.ask(b, job, &got)
		agree(b, got, want)
	})
}

func agree(b *testing.B, got, want string) {
	if got != want {
		b.Fatalf("the result differs from Kedge's:\n%.300s\n%.300s", got, want)
	}
}
