package recorder

import (
	"errors"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/trust"
)

// These two integers have one canonical form, and so one hash.
const exactID, roundedID = "9007199254740992", "9007199254740993"

func TestANumberThatLosesDigitsIsNotRecorded(t *testing.T) {
	recorder, _ := newRecorder(t)
	for _, c := range []struct {
		request, result string
		recorded        bool
	}{
		{testRequest, `{"structuredContent":{"account":` + roundedID + `}}`, false},
		{strings.Replace(testRequest, `"a":1`, `"a":`+roundedID, 1), `{"content":[]}`, false},
		{testRequest, `{"structuredContent":{"share":0.10000000000000001}}`, true},
		{testRequest, `{"content":[],"_meta":{"trace":` + roundedID + `}}`, true},
		{strings.Replace(testRequest, `"id":1`, `"id":`+roundedID, 1), `{"content":[]}`, true},
	} {
		call, done := Call{Request: message(c.request)}, Completion{Result: parse(c.result)}
		outcome := recorder.record(t, call, done)
		held := holding{Result: parse(string(outcome.Apply(done.Result))), Signers: []string{recorder.Signer.DID()}, Request: call.Request.Value}
		if err := held.verify(t, recorder).Err(); (err == nil) != c.recorded || errors.Is(outcome.Err, provenance.ErrAmbiguousHash) == c.recorded {
			t.Errorf("%s and %s: recording gave %v, and verifying %v", c.request, c.result, outcome.Err, err)
		}
	}
}

func TestANumberThatLosesDigitsFitsNoRecord(t *testing.T) {
	recorder, _ := newRecorder(t)
	request := `{"id":` + exactID + `,"method":"tools/call","params":{"name":"read","arguments":{"a":` + exactID + `}}}`
	done := Completion{Result: parse(`{"structuredContent":{"account":` + exactID + `}}`)}
	result := string(recorder.record(t, Call{Request: message(request)}, done).Apply(done.Result))
	verify := func(member string) error {
		edit := strings.NewReplacer(member+exactID, member+roundedID).Replace
		return holding{Result: parse(edit(result)), Signers: []string{recorder.Signer.DID()}, Request: parse(edit(request))}.verify(t, recorder).Err()
	}
	if err := verify("none"); err != nil {
		t.Fatal(err)
	}
	for member, want := range map[string]trust.Verdict{`"account":`: trust.Undecided, `"a":`: trust.Undecided, `"id":`: trust.No} {
		if err := verify(member); trust.VerdictOf(err) != want {
			t.Errorf("with another %s got %v", member, err)
		}
	}
}
