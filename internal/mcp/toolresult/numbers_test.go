package toolresult

import (
	"errors"
	"strings"
	"testing"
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
		outcome := recorder.Record(t.Context(), call, done)
		held := Holding{Result: parse(string(outcome.Apply(done.Result))), Signers: []string{recorder.Signer.DID()}, Request: call.Request}
		if _, err := Verify(t.Context(), recorder.Client, held); (err == nil) != c.recorded || errors.Is(outcome.Err, errAmbiguousHash) == c.recorded {
			t.Errorf("%s and %s: recording gave %v, and verifying %v", c.request, c.result, outcome.Err, err)
		}
	}
}

func TestANumberThatLosesDigitsFitsNoRecord(t *testing.T) {
	recorder, _ := newRecorder(t)
	request := `{"id":` + exactID + `,"method":"tools/call","params":{"name":"read","arguments":{"a":` + exactID + `}}}`
	done := Completion{Result: parse(`{"structuredContent":{"account":` + exactID + `}}`)}
	result := string(recorder.Record(t.Context(), Call{Request: message(request)}, done).Apply(done.Result))
	verify := func(member string) error {
		edit := strings.NewReplacer(member+exactID, member+roundedID).Replace
		_, err := Verify(t.Context(), recorder.Client, Holding{Result: parse(edit(result)), Signers: []string{recorder.Signer.DID()}, Request: message(edit(request))})
		return err
	}
	if err := verify("none"); err != nil {
		t.Fatal(err)
	}
	for member, undecided := range map[string]bool{`"account":`: true, `"a":`: true, `"id":`: false} {
		if failure, ok := errors.AsType[*StepError](verify(member)); !ok || failure.Undecided != undecided {
			t.Errorf("with another %s got %v", member, failure)
		}
	}
}
