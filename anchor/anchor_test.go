package anchor_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func hashOf(preimage string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(preimage))) }

func anchorOf(scheme, hash string) canon.Value {
	return must(canon.From(anchor.Digest{Scheme: scheme, Hash: hash}.Anchor()))
}

func wantVerdict(t *testing.T, claim canon.Value, artifact string, want anchor.Verdict) {
	t.Helper()
	got, err := anchor.Builtin().Check(claim, strings.NewReader(artifact))
	if got != want || errors.Is(err, anchor.ErrCannotVerify) != (want == anchor.CannotVerify) {
		t.Errorf("%.200q against %s: got %s, %v; want %s", artifact, claim.Raw(), got, err, want)
	}
}

func TestFileAndJSON(t *testing.T) {
	const canonical = `{"a":1,"b":"é"}`
	asFile, asJSON := anchorOf("kedge.file", hashOf(canonical)), anchorOf("kedge.json", hashOf(canonical))
	wantVerdict(t, asFile, canonical, anchor.Match)
	for _, saved := range []string{
		"\ufeff" + canonical,
		"{\r\n  \"b\": \"\\u00e9\",\r\n  \"a\": 1.0\r\n}\r\n",
		"\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00,\x00\"\x00b\x00\"\x00:\x00\"\x00\xe9\x00\"\x00}\x00",
	} {
		wantVerdict(t, asFile, saved, anchor.Mismatch)
		wantVerdict(t, asJSON, saved, anchor.Match)
	}
	wantVerdict(t, asJSON, `{"a":2,"b":"é"}`, anchor.Mismatch)
	wantVerdict(t, asJSON, `{"a":2,"a":1,"b":"é"}`, anchor.CannotVerify)
	wantVerdict(t, asJSON, `[1e400]`, anchor.CannotVerify)
	wantVerdict(t, anchorOf("acme.ledger", hashOf(canonical)), canonical, anchor.CannotVerify)
}

func TestEqualHashesOfTwoSchemesDoNotMatch(t *testing.T) {
	digest := must(anchor.File{}.Digest(strings.NewReader("{}")))
	if got := digest.Check(anchorOf("kedge.json", digest.Hash)); got != anchor.Mismatch {
		t.Errorf("got %s", got)
	}
}

func TestFailedReadIsNotTheContentsFault(t *testing.T) {
	for _, name := range anchor.Builtin().Names() {
		digest, err := anchor.Builtin().Digest(name, iotest.ErrReader(io.ErrClosedPipe))
		if !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, anchor.ErrCannotVerify) || digest.Check(anchorOf(name, "")) != anchor.CannotVerify {
			t.Errorf("%s: got %+v, %v", name, digest, err)
		}
	}
}

func TestParseDigest(t *testing.T) {
	hash := hashOf("x")
	if digest, err := anchor.ParseDigest("acme.ledger-2", strings.ToUpper(hash)); digest.Hash != hash {
		t.Errorf("got %+v, %v", digest, err)
	}
	for _, bad := range [][2]string{{"acme", hash}, {"Acme.x", hash}, {"a.b", hash[7:]}, {"a.b", hash[:69]}, {"a.b", hash + "0"}} {
		if _, err := anchor.ParseDigest(bad[0], bad[1]); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}

func TestToolIsCheckedUnderTheAnchorsAlgorithm(t *testing.T) {
	const tool = `{"name":"lanes","title":"Lanes","inputSchema":{"10":0,"9":0}}`
	cesteral, rfc8785 := hashOf(`{"inputSchema":{"9":0,"10":0},"name":"lanes"}`), hashOf(`{"inputSchema":{"10":0,"9":0},"name":"lanes"}`)
	for _, test := range []struct {
		alg  any
		hash string
		want anchor.Verdict
	}{
		{canon.Value{}, cesteral, anchor.Match},
		{canon.Value{}, rfc8785, anchor.Mismatch},
		{"cesteral-c14n-v1", cesteral, anchor.Match},
		{"rfc8785", rfc8785, anchor.Match},
		{"rfc8785", cesteral, anchor.Mismatch},
		{"cesteral-c14n-v2", cesteral, anchor.CannotVerify},
		{nil, cesteral, anchor.CannotVerify},
	} {
		claim := must(canon.From(map[string]any{"scheme": "kedge.mcp-tool", "content_hash": test.hash, "hash_alg": test.alg}))
		wantVerdict(t, claim, tool, test.want)
	}

	list := `{"tools":[{"name":"tide"},` + tool + `]}`
	digest := must(anchor.MCPTool{Tool: "lanes", Algorithm: canon.RFC8785}.Digest(strings.NewReader(list)))
	want := `{"content_hash":"` + rfc8785 + `","hash_alg":"rfc8785","name":"lanes","scheme":"kedge.mcp-tool"}`
	if got := must(canon.Marshal(digest.Anchor())); string(got) != want || !slices.Equal(digest.Hashes(), []string{rfc8785, cesteral}) {
		t.Errorf("got %s, to be found under %q", got, digest.Hashes())
	}
	if _, err := (anchor.MCPTool{}).Digest(strings.NewReader(list)); !errors.Is(err, anchor.ErrAmbiguous) {
		t.Errorf("a list without a name: %v", err)
	}
}

func TestLockEntry(t *testing.T) {
	const entry = `{"tools": {}, "instructions": "Mind the tide."}`
	claim := anchorOf("kedge.mcp-lock", hashOf(`{"instructions":"Mind the tide.","tools":{}}`))
	wantVerdict(t, claim, entry, anchor.Match)
	wantVerdict(t, claim, `{"servers":{"port":`+entry+`}}`, anchor.Match)
	wantVerdict(t, claim, `{"servers":{"port":{"tools":{}}}}`, anchor.Mismatch)
	wantVerdict(t, claim, `{"servers":{}}`, anchor.CannotVerify)
	wantVerdict(t, claim, `{"name":"some other file"}`, anchor.CannotVerify)
	digest := must(anchor.MCPLock{Server: "port"}.Digest(strings.NewReader(`{"servers":{"dock":{"tools":{}},"port":` + entry + `}}`)))
	if got := digest.Check(claim); got != anchor.Match {
		t.Errorf("a named server: %s", got)
	}
}
