package contracthash_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
)

// harbour is a server's tools. The hash of book depends on the algorithm.
const harbour = `[
	{"name":"tide","annotations":{"cesteral":{"kind":"read","contractId":"port.tide.v1","schemaVersion":1}}},
	{"name":"ping"},
	{"name":"book","inputSchema":{"type":"object","properties":{"10":{},"9":{}}},"annotations":{"cesteral":{
		"kind":"write","contractId":"port.book.v2","contractToolSlug":"book","schemaVersion":2,"executableArgsExclude":["preview"]}}}
]`

var release = contracthash.Release{PackageName: "harbour-mcp", PackageVersion: "1.4.0", GeneratedAt: time.Unix(1_790_000_000, 0)}

// harbourTools returns the tools after replacing each old text with its new one.
func harbourTools(oldAndNew ...string) []canon.Value {
	return must(contracthash.Tools([]byte(strings.NewReplacer(oldAndNew...).Replace(harbour))))
}

func harbourManifest(alg canon.Algorithm) *contracthash.Manifest {
	return must(contracthash.NewManifest(release, harbourTools(), alg))
}

func TestManifestFile(t *testing.T) {
	tools := harbourTools()
	want := fmt.Sprintf(`{"manifestVersion":1,"packageName":"harbour-mcp","packageVersion":"1.4.0","generatedAt":"2026-09-21T14:13:20.000Z","tools":[`+
		`{"toolName":"book","contractPlatformSlug":"port","contractToolSlug":"book","schemaVersion":"2","definitionHash":%q},`+
		`{"toolName":"tide","contractPlatformSlug":"port","contractToolSlug":"tide","schemaVersion":"1","definitionHash":%q}]}`,
		must(contracthash.DefinitionHash(tools[2], canon.CesteralV1)), must(contracthash.DefinitionHash(tools[0], canon.CesteralV1)))
	if got := compact(must(harbourManifest(contracthash.Default).Marshal())); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func compact(text []byte) string { return strings.Join(strings.Fields(string(text)), "") }

func TestCheckUsesEachEntrysAlgorithm(t *testing.T) {
	for _, alg := range []canon.Algorithm{canon.CesteralV1, canon.RFC8785} {
		manifest := must(contracthash.ParseManifest(must(harbourManifest(alg).Marshal())))
		for want, tools := range map[string][]canon.Value{
			"book attested ping ungoverned tide attested":               harbourTools(`"10":{},"9":{}`, `"9":{}, "10":{}`),
			"book changed ping ungoverned tide attested":                harbourTools(`["preview"]`, `["preview","vessel"]`),
			"book attested ping ungoverned tide missing tides unlisted": harbourTools(`"name":"tide"`, `"name":"tides"`),
		} {
			var got []string
			for _, result := range must(manifest.Check(tools)) {
				got = append(got, result.Tool, string(result.Status))
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s: got %q, want %s", alg, got, want)
			}
		}
	}
}

func TestNewManifestRefusesContradictions(t *testing.T) {
	for _, test := range []struct{ old, new, about string }{
		{"port.book.v2", "Port.book.v2", "contractId"},
		{`"schemaVersion":2`, `"schemaVersion":"2"`, "schemaVersion"},
		{`"schemaVersion":2`, `"schemaVersion":3`, "schemaVersion"},
		{`"contractToolSlug":"book"`, `"contractToolSlug":"cancel"`, "contractToolSlug"},
		{"ping", "tide", "two tools"},
		{"cesteral", "other", "no tool has"},
	} {
		_, err := contracthash.NewManifest(release, harbourTools(test.old, test.new), contracthash.Default)
		wantError(t, err, test.about)
	}
}

func TestParseManifestRefuses(t *testing.T) {
	text := compact(must(harbourManifest(canon.RFC8785).Marshal()))
	for _, test := range []struct{ old, new, about string }{
		{`"manifestVersion":1`, `"manifestVersion":2`, "manifestVersion"},
		{`"rfc8785"`, `""`, "unknown algorithm"},
		{`"rfc8785"`, `null`, "unknown algorithm"},
		{`"definitionHash":"`, `"definitionHash":"sha256:`, "definitionHash"},
		{`"toolName":"tide"`, `"toolName":"book"`, "twice"},
		{`"schemaVersion":"2"`, `"schemaVersion":2`, "schemaVersion"},
		{`"port"`, `"the-port"`, "Slug"},
		{`"tools"`, `"unknown"`, "one or more"},
		{`"packageName"`, `"unknown"`, "packageName"},
	} {
		_, err := contracthash.ParseManifest([]byte(strings.Replace(text, test.old, test.new, 1)))
		wantError(t, err, test.about)
	}
}

func TestVerificationFollowsTheDefinition(t *testing.T) {
	const member = `"verification":{"z":1.0,"a":"<b>"},`
	text := compact(must(harbourManifest(contracthash.Default).Marshal()))
	earlier := must(contracthash.ParseManifest([]byte(strings.ReplaceAll(text, `"toolName"`, member+`"toolName"`))))
	later := must(contracthash.NewManifest(release, harbourTools("preview", "dry_run"), contracthash.Default))
	later.KeepVerification(earlier)
	if got := compact(must(later.Marshal())); strings.Count(got, "verification") != 1 || !strings.HasSuffix(got, strings.TrimSuffix(member, ",")+"}]}") {
		t.Errorf("only the unchanged tool should keep its verification: %s", got)
	}
}

func TestContracts(t *testing.T) {
	manifest := harbourManifest(canon.RFC8785)
	contracts := must(manifest.Contracts(harbourTools()))
	if book := contracts["book"]; len(contracts) != 1 || book.ID != "port.book.v2" || book.HashAlg != canon.RFC8785 || !slices.Equal(book.Exclude, []string{"preview"}) {
		t.Errorf("contracts of %q: %+v", slices.Sorted(maps.Keys(contracts)), book)
	}
	_, err := manifest.Contracts(harbourTools("preview", "vessel"))
	wantError(t, err, `"book" is changed`)
}
