package contracthash_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/hashvectors"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) canon.Value { return must(canon.Parse([]byte(text))) }

func wantError(t *testing.T, err error, about string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), about) {
		t.Errorf("got %v, want an error about %q", err, about)
	}
}

func checkVectors(t *testing.T, file []byte) {
	t.Helper()
	compared, differing, err := hashvectors.Check(file)
	if want := 4 * parse(string(file)).Len(); err != nil || compared != want {
		t.Fatalf("compared %d results of %d: %v", compared, want, err)
	}
	for _, d := range differing {
		t.Errorf("%s", must(json.Marshal(d)))
	}
}

func TestFrozenVectors(t *testing.T) { checkVectors(t, hashvectors.Frozen()) }

func TestPublishedVectors(t *testing.T) {
	for _, name := range []string{"action-hashes", "definitions", "edges", "hash-alg", "proto-keys"} {
		t.Run(name, func(t *testing.T) { checkVectors(t, vectors.Read(t, "contract-hash", name+".json")) })
	}
}

func TestRealServers(t *testing.T) {
	for _, server := range []string{"everything", "everything-fullcaps", "filesystem", "memory", "playwright", "context7-2026-07-28"} {
		list := vectors.Read(t, "mcp-tools", server+".json")
		tools := must(contracthash.Tools(list))
		expected := must(canon.Parse(vectors.Read(t, "mcp-tools", server+".expected.json"))).Get("tools")
		if len(tools) == 0 || len(tools) != expected.Len() {
			t.Fatalf("%s: %d tools, want %d", server, len(tools), expected.Len())
		}
		for _, alg := range []canon.Algorithm{canon.CesteralV1, canon.RFC8785} {
			all := must(contracthash.DefinitionHashes(list, alg))
			for i, tool := range expected.Elements() {
				want := contracthash.ToolHash{Name: tool.Get("name").Text(), DefinitionHash: tool.Get(string(alg)).Text(), HashAlg: alg}
				if one := must(contracthash.DefinitionHash(tools[i], alg)); one != want.DefinitionHash || all[i] != want {
					t.Errorf("%s: got %s and %v, want %v", server, one, all[i], want)
				}
			}
		}
	}
}

func TestSkewIsSeen(t *testing.T) {
	for stated, skewed := range map[string]string{
		`{\"9\":0,\"10\":0,`: `{\"10\":0,\"9\":0,`,
		`"rfc8785": null`:    `"rfc8785": "accepted"`,
		`"[2e308]"`:          `"[2e307]"`,
	} {
		_, differing, err := hashvectors.Check(bytes.Replace(hashvectors.Frozen(), []byte(stated), []byte(skewed), 1))
		if err != nil || len(differing) == 0 {
			t.Errorf("%s for %s passed unseen: %v", skewed, stated, err)
		}
	}
}

func TestVectorsThatProveNothingAreRefused(t *testing.T) {
	for file, about := range map[string]string{
		`[]`:                             "one or more",
		`{}`:                             "one or more",
		`[{"kind":"value","input":"1"}]`: "no result",
		`[{"kind":"value","sha256":{"rfc8785":null}}]`:            "no input",
		`[{"kind":"tool","input":"1","sha256":{"rfc8785":null}}]`: "kind",
		`[{"kind":"value","input":"1","sha256":{"v2":null}}]`:     "unknown algorithm",
	} {
		_, _, err := hashvectors.Check([]byte(file))
		wantError(t, err, about)
	}
}

func TestUnknownAlgorithm(t *testing.T) {
	for _, alg := range []canon.Algorithm{"", "cesteral-c14n-v2"} {
		_, err := contracthash.DefinitionHash(json.RawMessage(`{"name":"a"}`), alg)
		wantError(t, err, "unknown algorithm")
	}
}

func TestToolsReadsEveryShape(t *testing.T) {
	const tool = `{"name":"a","tools":[],"result":1,"error":{}}`
	for _, document := range []string{
		tool,
		`[` + tool + `]`,
		`{"tools":[` + tool + `],"nextCursor":null}`,
		`{"jsonrpc":"2.0","id":1,"result":{"tools":[` + tool + `]}}`,
	} {
		if tools, err := contracthash.Tools([]byte(document)); len(tools) != 1 || string(tools[0].Raw()) != tool {
			t.Errorf("%s: %d tools, %v", document, len(tools), err)
		}
	}
	for document, about := range map[string]string{
		`{"jsonrpc":"2.0","id":1,"error":{"message":"no tools here"}}`: "no tools here",
		`{"result":{"resources":[]}}`:                                  "expected a tool",
		`{"name":7}`:                                                   "name must be a string",
		`[{"name":"a"},null]`:                                          "tool 2 of 2",
	} {
		_, err := contracthash.Tools([]byte(document))
		wantError(t, err, about)
	}
}

func TestHasOrderSensitiveKeys(t *testing.T) {
	for text, want := range map[string]bool{
		`{"9": 0, "10": 0}`:               true,
		`[{"a": {"$ref": 0, "1": 0}}]`:    true,
		`[{"10": 0}, {"9": 0, "a": "1"}]`: false,
		`{"09": 0, "010": 0}`:             false,
		`{"$": 0, "4294967295": 0}`:       false,
	} {
		if got := must(contracthash.HasOrderSensitiveKeys([]byte(text))); got != want {
			t.Errorf("HasOrderSensitiveKeys(%s) = %v", text, got)
		}
	}
}
