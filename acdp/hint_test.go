package acdp_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
)

func TestRec007AReceiverChecksAHint(t *testing.T) {
	const (
		secret = "c2VjcmV0IG9mIGEgc3Vic2NyaXB0aW9uLCBmb3IgdGVzdHM="
		body   = `{"head_cursor":"c","hint_version":"acdp-change-hint/1","registry_authority":"localhost","subscription_id":"00000000-0000-4000-8000-000000000001"}`
		// printf %s "1800000000.$body" | openssl dgst -sha256 -hmac "$secret"
		mac = "b1984d356f7809ce0b1640099a3234d7b0a3293e5d76453c3ac071187f46867d"
	)
	sentAt, hint := time.Unix(1_800_000_000, 0), acdp.Hint{Subscription: "00000000-0000-4000-8000-000000000001", Authority: "localhost"}
	text, signature, err := hint.Sign(secret, "c", sentAt)
	if err != nil || string(text) != body || signature != "t=1800000000,v1="+mac {
		t.Fatalf("signed as %s, %s: %v", text, signature, err)
	}
	for _, test := range []struct {
		signature string
		late      time.Duration
		accepted  bool
	}{
		{signature, 0, true},
		{signature, 300 * time.Second, true},
		{signature, -300 * time.Second, true},
		{"v2=x, v1=00, v1=" + mac + ", t=1800000000", 0, true},
		{signature, 301 * time.Second, false},
		{signature, -301 * time.Second, false},
		{"t=1800000001,v1=" + mac, 0, false},
		{"t=1800000400," + signature, 400 * time.Second, false},
		{"t=1800000000,v1=" + strings.Repeat("0", 64), 0, false},
		{"t=1800000000,v2=" + mac, 0, false},
		{"", 0, false},
	} {
		if got, err := acdp.VerifyHint(secret, test.signature, text, sentAt.Add(test.late)); (err == nil) != test.accepted || (got == hint) != test.accepted {
			t.Errorf("%+v: %v", test, err)
		}
	}
	if _, err := acdp.VerifyHint(secret, signature, append(text, ' '), sentAt); err == nil {
		t.Error("another body passes")
	}
}

func TestRec010ABucketHashesTheWholeValueAsWritten(t *testing.T) {
	// printf %s VALUE | sha256sum
	for value, want := range map[string]string{"did:web:example.com%3A8443": "a030cb37", "lin:sha256:" + strings.Repeat("0", 64): "d696e769"} {
		if acdp.Bucket(value, 8) != want || acdp.Bucket(value, 1) != want[:1] {
			t.Errorf("%s is in the bucket %s", value, acdp.Bucket(value, 8))
		}
	}
}

func FuzzFeedFormats(f *testing.F) {
	f.Add(`{"changes":[{"kind":"lifecycle"},7,{"kind":"superseded","seq":1}],"has_more":false,"next_cursor":"c"}`)
	f.Add(`{"filter":{"kind":["lifecycle"],"agent_id":["did:web:example.com"]},"callback_url":"https://example.com"}`)
	f.Add("t=1,v1=00")
	f.Fuzz(func(t *testing.T, text string) {
		if page, err := acdp.ParseChanges([]byte(text)); err == nil {
			for _, entry := range page.Changes {
				if entry.Check("localhost") == nil && entry.EvidenceID().Authority() != "localhost" {
					t.Errorf("%s leads to another registry", entry.JSON())
				}
			}
		}
		if request, err := acdp.ParseSubscriptionRequest([]byte(text)); err == nil && (request.Filter.Check() != nil || request.Filter.Len() == 0 || request.Secret != "") {
			t.Errorf("accepted %+v", request)
		}
		if _, err := acdp.VerifyHint("secret", text, []byte(text), time.Unix(1, 0)); err == nil {
			t.Error("a hint passes without its secret")
		}
	})
}
