package bulk

import (
	"reflect"
	"testing"
)

const id = `"acdp://localhost/00000000-0000-4000-8000-000000000000"`

func FuzzRequest(f *testing.F) {
	f.Add([]byte(`{"ctx_ids":[` + id + `],"signers":["did:web:a.example"],"all_copies":true,"tree_size":3}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		request, err := ParseRequest(text)
		if err != nil {
			return
		}
		written, _ := request.JSON()
		if again, err := ParseRequest(written); err != nil || !reflect.DeepEqual(again, request) {
			t.Errorf("%+v came back as %+v: %v", request, again, err)
		}
	})
}

func FuzzAnswer(f *testing.F) {
	f.Add([]byte(`{"listed":[],"served":[` + id + `],"copies":{"a":[` + id + `]},"revocations":{"b":[{"body":{}}]}}` + "\n{}\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		answer, err := ParseAnswer(text)
		if err == nil && (len(answer.Envelopes) != len(answer.Served) || len(answer.Served) > MaxItems) {
			t.Errorf("%d envelopes for %d ids", len(answer.Envelopes), len(answer.Served))
		}
	})
}
