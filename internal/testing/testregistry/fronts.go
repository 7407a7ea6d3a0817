package testregistry

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
)

// Plain makes a registry one that has only what ACDP defines, and none of Kedge's own endpoints.
func Plain(registry http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch query := r.URL.Query(); {
		case slices.Contains([]string{"bulk", "anchors", "copies"}, first), query.Has("include"), query.Get("status") == "any":
			http.NotFound(w, r)
		case r.URL.Path == "/.well-known/acdp.json":
			answer := httptest.NewRecorder()
			registry.ServeHTTP(answer, r)
			capabilities, _ := canon.Parse(answer.Body.Bytes())
			maps.Copy(w.Header(), answer.Header())
			w.Header().Del("Content-Length")
			w.WriteHeader(answer.Code)
			_, _ = w.Write(capabilities.Filter(func(name string) bool { return !strings.HasPrefix(name, "kedge_") }).Raw())
		default:
			registry.ServeHTTP(w, r)
		}
	})
}

// InBulk puts each bulk answer together from a handler's answers to the single reads.
// So a lie or a fault that a test plants in one of those reaches a client in bulk.
func InBulk(singles http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path, isBulk := strings.CutPrefix(r.URL.Path, "/bulk")
		if !isBulk {
			singles.ServeHTTP(w, r)
			return
		}
		c := composer{singles: singles, asked: r}
		c.Refused, c.Copies, c.Revocations = map[acdp.ID]canon.Raw{}, map[string][]acdp.ID{}, map[string][]canon.Raw{}
		body, _ := io.ReadAll(r.Body)
		request, _ := bulk.ParseRequest(body)
		if path != "/records" {
			answer := c.get(strings.Replace(path, "/search", "/contexts/search", 1) + "?" + r.URL.RawQuery)
			page, err := acdp.ParsePage(answer.Body.Bytes())
			if err != nil || page.HasNext && page.Next == "" {
				maps.Copy(w.Header(), answer.Header())
				w.WriteHeader(answer.Code)
				_, _ = w.Write(answer.Body.Bytes())
				return
			}
			c.Listed, c.Next, request.IDs = idsOf(page), page.Next, idsOf(page)
		}
		lines, _ := c.compose(request).Lines()
		_, _ = w.Write(lines)
	})
}

type composer struct {
	bulk.Answer
	singles http.Handler
	asked   *http.Request
}

func (c *composer) get(target string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequestWithContext(c.asked.Context(), http.MethodGet, target, nil), httptest.NewRecorder()
	request.Host, request.Header, request.RemoteAddr = c.asked.Host, c.asked.Header, c.asked.RemoteAddr
	c.singles.ServeHTTP(answer, request)
	return answer
}

func (c *composer) compose(request bulk.Request) *bulk.Answer {
	for _, id := range request.IDs {
		if body := c.addRecord(id); body.Exists() {
			request.ContentHashes = append(request.ContentHashes, body.Get("content_hash").Text())
			request.Signers = append(request.Signers, body.Get("agent_id").Text(), acdp.RegistryDID(id.Authority()))
		}
	}
	for _, hash := range request.ContentHashes {
		changed, _ := json.Marshal(!request.AllCopies)
		if page, err := acdp.ParsePage(c.get("/copies/" + url.QueryEscape(hash) + "?changed=" + string(changed)).Body.Bytes()); err == nil && !page.HasNext {
			c.Copies[hash] = idsOf(page)
		}
	}
	for _, signer := range slices.Compact(slices.Sorted(slices.Values(request.Signers))) {
		c.addRevocations(signer)
	}
	return &c.Answer
}

func (c *composer) addRecord(id acdp.ID) (body canon.Value) {
	answer := c.get(Path(id))
	envelope, err := canon.Parse(answer.Body.Bytes())
	if err != nil {
		return body
	}
	if answer.Code != http.StatusOK {
		c.Refused[id], _ = canon.Marshal(envelope)
		return body
	}
	with := map[string]any{}
	if proof := c.get("/log/proof?ctx_id=" + url.QueryEscape(string(id))); proof.Code == http.StatusOK {
		with["log_inclusion"], _ = canon.Parse(proof.Body.Bytes())
	}
	line, _ := canon.Marshal(canon.Extended{Base: envelope, With: with})
	c.Served, c.Envelopes = append(c.Served, id), append(c.Envelopes, line)
	return envelope.Get("body")
}

func (c *composer) addRevocations(signer string) {
	var envelopes []canon.Raw
	for _, kind := range []string{acdp.TypeKeyRevocation, acdp.TypeInterimKeyRevocation} {
		page, err := acdp.ParsePage(c.get("/contexts/search?" + url.Values{"type": {kind}, "agent_id": {signer}, "status": {"any"}}.Encode()).Body.Bytes())
		if err != nil || page.HasNext {
			return
		}
		for _, id := range idsOf(page) {
			envelope, err := acdp.Parse(c.get(Path(id)).Body.Bytes())
			if err != nil || !envelope.IsEnvelope() {
				return
			}
			envelopes = append(envelopes, envelope.JSON())
		}
	}
	c.Revocations[signer] = envelopes
}

func idsOf(page *acdp.Page) (ids []acdp.ID) {
	for _, match := range page.Matches {
		ids = append(ids, match.ID)
	}
	return ids
}
