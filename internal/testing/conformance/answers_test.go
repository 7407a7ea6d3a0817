package conformance

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
	"github.com/kedge-acdp/kedge/internal/testing/vectors/schemas"
)

var (
	loadSchemas sync.Once
	official    schemas.Set
)

// checkingAnswers holds every answer of a real registry, in every test here, to
// its official JSON Schema and to ACDP's media type.
func checkingAnswers(t *testing.T, registry http.Handler) http.HandlerFunc {
	loadSchemas.Do(func() { official = schemas.Load(t) })
	return func(rw http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		registry.ServeHTTP(answer, r)
		document, _ := canon.Parse(answer.Body.Bytes())
		for schema, parts := range schemasOf(r, answer.Code, document) {
			if mediaType := answer.Header().Get("Content-Type"); !strings.HasPrefix(mediaType, acdp.MediaType) {
				t.Errorf("%s is answered as %s", r.URL, mediaType)
			}
			for _, part := range parts {
				if err := official.Validate(schema, part.Raw()); err != nil {
					t.Errorf("the answer to %s: %v", r.URL, err)
				}
			}
		}
		maps.Copy(rw.Header(), answer.Header())
		rw.WriteHeader(answer.Code)
		_, _ = rw.Write(answer.Body.Bytes())
	}
}

// schemasOf returns the parts of an answer, by the name of their schema.
func schemasOf(r *http.Request, status int, answer canon.Value) map[string][]canon.Value {
	parts := map[string][]canon.Value{}
	add := func(schema string, part canon.Value) { parts[schema] = append(parts[schema], part) }
	switch path := r.URL.Path; {
	case status >= http.StatusBadRequest:
		add("error", answer)
	case path == capabilitiesPath:
		add("capabilities", answer)
	case path == "/contexts":
		add("publish-response", answer)
	case path == searchPath, strings.HasPrefix(path, "/anchors/"):
		add("search-response", answer)
	case strings.HasSuffix(path, "/body"):
		add("context-body", answer)
	case strings.HasPrefix(path, "/contexts/"), strings.HasSuffix(path, "/current"):
		add("context", answer)
	case strings.HasPrefix(path, "/lineages/"):
		for _, version := range answer.Elements() {
			add("context", version)
		}
	case path == "/log/checkpoint":
		add("log-checkpoint", answer)
	case path == "/log/proof" && r.URL.Query().Has("first"):
		add("log-checkpoint", answer.Get("log_checkpoint"))
	case path == "/log/proof":
		add("log-inclusion", answer)
	case path == "/log/entries":
		for _, entry := range answer.Get("entries").Elements() {
			add("log-leaf", entry.Get("leaf"))
		}
	}
	return parts
}

// TestEveryEndpointFitsItsSchema makes sure that checkingAnswers sees them all.
func TestEveryEndpointFitsItsSchema(t *testing.T) {
	vectors.Path(t) // skips without the schemas
	w := withRegistry(fixture{T: t})
	artifact := hashOf([]byte("an artifact"))
	first := w.publish(request(key1, object{
		"summary": "A summary", "domain": "tests", "tags": []string{"tag"},
		"anchors": []object{{"scheme": "kedge.file", "content_hash": artifact}},
	}))
	second := w.publish(request(key1, object{"version": 2, "supersedes": first}))
	w.wantStatus(w.sendEvent(first, acdp.Retraction), http.StatusOK)
	lineage := "/lineages/" + string(first.Lineage())
	for _, path := range []string{
		capabilitiesPath, testregistry.Path(first), testregistry.Path(second), testregistry.Path(second) + "/body",
		lineage, lineage + "/current", searchPath + "?status=retracted", searchPath + "?limit=1&status=any",
		"/anchors/" + artifact + "?scheme=kedge.file&status=retracted", "/log/checkpoint", "/log/entries?start=0&end=2",
		"/log/proof?leaf_index=1", "/log/proof?ctx_id=" + string(first), "/log/proof?first=1&second=2",
	} {
		answer := w.get(path)
		w.wantStatus(answer, http.StatusOK)
		if len(schemasOf(httptest.NewRequest(http.MethodGet, path, nil), answer.Status, answer.JSON)) == 0 {
			t.Errorf("no schema covers %s", path)
		}
	}
	for _, path := range []string{"/nowhere", "/key-attestations", "/contexts", "/contexts/x", searchPath + "?limit=abc"} {
		w.equal("a refusal of "+path, w.get(path).Code() != "", true)
	}
}
