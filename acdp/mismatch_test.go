package acdp_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
)

// contentWith returns canonical producer content, with room for optional members where
// they sort: between derived_from and supersedes.
func contentWith(members string) string {
	return `{"acdp_version":"0.5.0","agent_id":"` + producerDID + `","contributors":[],"data_refs":[],"derived_from":[],` +
		members + `"supersedes":null,"title":"T","type":"analysis","version":1,"visibility":"public"}`
}

// signedOver returns a request that holds one text and is signed over another.
func signedOver(w *world, hashed, received string) []byte {
	hash := acdp.FormatHash(sha256.Sum256([]byte(hashed)))
	signature := base64.StdEncoding.EncodeToString(must(w.first.Sign([]byte(hash))))
	return fmt.Appendf(nil, `{"content_hash":%q,"signature":{"algorithm":"ed25519","key_id":%q,"value":%q},%s`,
		hash, w.first.KeyID(), signature, received[1:])
}

func TestMismatchIsExplainedAndStillRefused(t *testing.T) {
	const none = "content (hash_mismatch)"
	for _, c := range []struct{ name, hashed, received, want string }{
		{
			"a shortened fraction",
			contentWith(`"expires_at":"2027-03-01T09:00:00.250Z",`), contentWith(`"expires_at":"2027-03-01T09:00:00.25Z",`),
			"reformatted after hashing: 2027-03-01T09:00:00.250Z became 2027-03-01T09:00:00.25Z",
		},
		{
			"an added fraction",
			contentWith(`"expires_at":"2027-03-01T09:00:00Z",`), contentWith(`"expires_at":"2027-03-01T09:00:00.000Z",`),
			"2027-03-01T09:00:00Z became 2027-03-01T09:00:00.000Z",
		},
		{
			"every timestamp",
			contentWith(`"metadata":{"a":["2027-03-01T09:00:00.100Z"],"b":"2027-03-02T09:00:00.000Z"},`),
			contentWith(`"metadata":{"a":["2027-03-01T09:00:00.1Z"],"b":"2027-03-02T09:00:00Z"},`),
			"00.100Z became",
		},
		{
			"one timestamp among others",
			contentWith(`"metadata":{"a":"2027-03-01T09:00:00.1Z","b":"2027-03-02T09:00:00.120000+00:00"},`),
			contentWith(`"metadata":{"a":"2027-03-01T09:00:00.1Z","b":"2027-03-02T09:00:00.12Z"},`),
			"00.120000+00:00 became",
		},
		{"a dropped empty member", contentWith(`"metadata":{},`), contentWith(""), `"metadata": {} was dropped`},
		{"a dropped null", contentWith(`"summary":null,`), contentWith(""), `"summary": null was dropped`},
		{
			"a dropped version",
			contentWith(""), strings.Replace(contentWith(""), `"acdp_version":"0.5.0",`, "", 1),
			`"acdp_version": "0.5.0" was dropped`,
		},
		{"an added member", contentWith(""), contentWith(`"summary":"approved",`), `"summary" is not signed`},
		{
			"the reference's escapes",
			contentWith(`"summary":"\u0008\\b\u000c",`), contentWith(`"summary":"\b\\b\f",`),
			`reference does: it wrote \b and \f as \u0008 and \u000c (`,
		},
		{
			"the reference's order",
			contentWith(`"metadata":{"～":1,"🌍":2},`), contentWith(`"metadata":{"～":1,"🌍":2},`),
			"it sorted names as UTF-8, not as UTF-16 (",
		},
		{
			"the reference's integers, and its escapes",
			contentWith(`"metadata":{"a":0,"n":-9007199254740993,"x":1e+30},"summary":"\u0008",`),
			contentWith(`"metadata":{"a":-0,"n":-9007199254740993,"x":1000000000000000000000000000001},"summary":"\b",`),
			"it kept the digits of an integer past 2^53, and wrote",
		},
		{"another text", contentWith(`"summary":"yes",`), contentWith(`"summary":"no",`), none},
		{
			"another time",
			contentWith(`"expires_at":"2027-03-01T09:00:00.250Z",`), contentWith(`"expires_at":"2028-03-01T09:00:00.25Z",`),
			none,
		},
		{
			"a time that only rounds to the signed one",
			contentWith(`"expires_at":"2027-03-01T09:00:00.250Z",`), contentWith(`"expires_at":"2027-03-01T09:00:00.2509Z",`),
			"00.250Z became 2027-03-01T09:00:00.2509Z",
		},
		{
			"a cause past the bound on work",
			contentWith(`"metadata":{"a":[` + strings.Repeat(`"2027-03-01T09:00:00Z",`, 500) + `"2027-03-01T09:00:00.000Z"]},`),
			contentWith(`"metadata":{"a":[` + strings.Repeat(`"2027-03-01T09:00:00Z",`, 500) + `"2027-03-01T09:00:00Z"]},`),
			none,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld()
			request := signedOver(w, c.hashed, c.received)
			report := w.Verify(t.Context(), must(acdp.Parse(request)))
			wantCheck(t, report, acdp.StageContentHash, acdp.Failed, acdp.HashMismatch)
			if detail := report.Check(acdp.StageContentHash).Detail; !strings.Contains(detail, c.want) {
				t.Errorf("the detail is %s, want %s in it", detail, c.want)
			}
			if report.Authentic() != nil {
				t.Error("the record counts as authentic")
			}
			// A registry must not spend this work on whoever asks.
			if _, err := acdp.ParseRequest(request); err == nil || !strings.HasSuffix(err.Error(), none) {
				t.Errorf("ParseRequest: %v, want a mismatch without a cause", err)
			}
		})
	}
}

func TestMismatchIsExplainedInAnEnvelope(t *testing.T) {
	w := newWorld()
	envelope := w.publish(acdp.Draft{Title: "T", ExpiresAt: noon.AddDate(1, 0, 0)}, w.first, noon)
	member(envelope, "body")["expires_at"] = noon.AddDate(1, 0, 0) // as encoding/json writes a time.Time
	if detail := w.verify(envelope).Check(acdp.StageContentHash).Detail; !strings.Contains(detail, "12:00:00.000Z became 2027-03-01T12:00:00Z") {
		t.Errorf("the detail is %s", detail)
	}
}
