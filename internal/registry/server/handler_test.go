package server_test

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var publicDraft = acdp.Draft{Title: "x", Visibility: acdp.Public}

func publicRequest(t *testing.T) []byte {
	request, err := publicDraft.Sign(testregistry.NewSigner(t))
	check(t, err)
	return request.JSON()
}

func expectRefusal(t *testing.T, got testregistry.Response, status int, code acdp.Code) {
	t.Helper()
	refusal, err := acdp.ParseError(got.Body)
	if err != nil || got.Status != status || refusal.Code != code || got.Header.Get("Content-Type") != acdp.MediaType {
		t.Errorf("got %d %s %s, want %d %s", got.Status, got.Header.Get("Content-Type"), got.Body, status, code)
	}
}

func TestEveryFailureHasTheEnvelope(t *testing.T) {
	reg := testregistry.Start(t, testregistry.Options{})
	record := testregistry.Path(reg.Publish(t, testregistry.NewSigner(t), publicDraft))
	for _, test := range []struct {
		method, path string
		status       int
		code         acdp.Code
	}{
		{"GET", "/nowhere", 404, acdp.NotFound},
		{"GET", "//contexts/search", 404, acdp.NotFound},
		{"GET", "/log/../contexts/search", 404, acdp.NotFound},
		{"GET", "/contexts/search//", 404, acdp.NotFound},
		{"GET", "/contexts/acdp://localhost//x", 404, acdp.NotFound},
		{"GET", "/contexts/", 404, acdp.NotFound},
		{"GET", "/contexts/<script>", 400, acdp.SchemaViolation},
		{"GET", "/lineages/%ff", 400, acdp.SchemaViolation},
		{"GET", "/contexts", 405, acdp.SchemaViolation},
		{"DELETE", record, 405, acdp.SchemaViolation},
		{"POST", "/contexts", 415, acdp.UnsupportedMediaType},
		{"POST", record + "/retract", 415, acdp.UnsupportedMediaType},
		{"GET", "/changes?since=1", 400, acdp.InvalidCursor},
		{"POST", "/key-attestations", 501, acdp.NotImplemented},
		{"DELETE", "/subscriptions/1", 403, acdp.NotAuthorized},
		{"PUT", "/subscriptions/1", 405, acdp.SchemaViolation},
	} {
		t.Run(test.method+test.path, func(t *testing.T) {
			expectRefusal(t, reg.Do(t, test.method, test.path, nil), test.status, test.code)
		})
	}
	expectRefusal(t, reg.Do(t, "GET", record, nil, "Authorization", "Basic eDp5"), 403, acdp.NotAuthorized)
	check(t, reg.Store.Close())
	expectRefusal(t, reg.Read(t, "", record), 500, acdp.InternalError)
}

func TestMediaTypes(t *testing.T) {
	reg, request := testregistry.Start(t, testregistry.Options{}), publicRequest(t)
	for mediaType, want := range map[string]int{
		"application/acdp+json; charset=utf-8": 201, "Application/JSON": 201, "text/plain": 415, "application/jsonl": 415, "": 415,
	} {
		if got := reg.Do(t, "POST", "/contexts", request, "Content-Type", mediaType); got.Status != want {
			t.Errorf("%q: %d %s", mediaType, got.Status, got.Body)
		}
	}
}

func TestPayloadLimitWithAndWithoutALength(t *testing.T) {
	reg, request := testregistry.Start(t, testregistry.Options{}), publicRequest(t)
	for excess, want := range map[int]int{0: 201, 1: 413} {
		padded := append(bytes.Repeat([]byte{' '}, acdp.MaxRequestBytes-len(request)+excess), request...)
		// The second reader hides its length.
		for _, body := range []io.Reader{bytes.NewReader(padded), io.MultiReader(bytes.NewReader(padded))} {
			response, err := http.Post(reg.URL+"/contexts", acdp.MediaType, body)
			check(t, err)
			check(t, expect(want, response, nil))
			response.Body.Close()
		}
	}
}

func TestLocationAndBothSpellingsOfAnID(t *testing.T) {
	reg := testregistry.Start(t, testregistry.Options{})
	created := reg.Do(t, "POST", "/contexts", publicRequest(t))
	id, location := created.JSON.Get("ctx_id").Text(), created.Header.Get("Location")
	if !strings.HasPrefix(location, "/contexts/acdp%3A%2F%2Flocalhost%2F") {
		t.Errorf("Location: %s", location)
	}
	for _, path := range []string{location, "/contexts/" + id, "/contexts/" + url.PathEscape(id)} {
		if got := reg.Read(t, "", path+"/body"); got.JSON.Get("ctx_id").Text() != id || reg.Read(t, "", path).Status != 200 {
			t.Errorf("%s: %s", path, got.Body)
		}
	}
}

func TestCacheHeaders(t *testing.T) {
	reg, signer := testregistry.Start(t, testregistry.Options{}), testregistry.NewSigner(t)
	id, token := reg.Publish(t, signer, publicDraft), reg.LogIn(t, signer)
	open, hidden := testregistry.Path(id), testregistry.Path(reg.Publish(t, signer, acdp.Draft{Title: "x"}))
	for path, want := range map[string]string{
		open: "public, max-age=60", open + "/body": "public, max-age=31536000, immutable",
		hidden: "private, no-store", hidden + "/body": "private, no-store",
		"/contexts/search": "private, no-store", "/lineages/" + string(id.Lineage()): "private, no-store",
	} {
		if got := reg.Read(t, token, path).Header.Get("Cache-Control"); got != want {
			t.Errorf("%s: %s", path, got)
		}
	}

	body := reg.Read(t, "", open+"/body")
	tag := body.Header.Get("ETag")
	if tag != `"`+body.JSON.Get("content_hash").Text()+`"` {
		t.Errorf("ETag: %s", tag)
	}
	event, err := acdp.SignEvent(signer, id, acdp.Retraction, "", time.Now())
	check(t, err)
	reg.Do(t, "POST", open+"/retract", event)
	if got := reg.Do(t, "GET", open, nil, "If-None-Match", tag); !bytes.Contains(got.Body, []byte(`"status":"retracted"`)) {
		t.Errorf("a conditional read after a retraction: %d %s", got.Status, got.Body)
	}
	for known, want := range map[string]int{tag: 304, `"other", W/` + tag: 304, `"other"`: 200} {
		if got := reg.Do(t, "GET", open+"/body", nil, "If-None-Match", known); got.Status != want {
			t.Errorf("If-None-Match %s: %d", known, got.Status)
		}
	}
	expectRefusal(t, reg.Do(t, "GET", hidden+"/body", nil, "If-None-Match", "*"), 404, acdp.NotFound)
}

func TestCapabilities(t *testing.T) {
	reg := testregistry.Start(t, testregistry.Options{Authority: "registry.example", TLS: true, PublishRate: 7, ReadRate: 9})
	capabilities, err := acdp.ParseCapabilities(reg.Read(t, "", "/.well-known/acdp.json").Body, "registry.example")
	check(t, err)
	rate, _ := capabilities.Get("limits").Get("max_publish_per_minute").Int()
	if !capabilities.Get("kedge_anchor_lookup").Bool() || !capabilities.Has(acdp.ProfileLog) || capabilities.Has("acdp-registry-federated") ||
		rate != 7 || capabilities.Get("limits").Len() != 9 {
		t.Errorf("got %s", reg.Capabilities())
	}
}
