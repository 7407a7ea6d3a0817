package server_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/explorer"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
	"github.com/kedge-acdp/kedge/internal/protocol"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// A description is docs/openapi.yaml, with what no exchange has shown of it yet.
type description struct {
	t        *testing.T
	document map[string]any
	schemas  *jsonschema.Compiler
	// operations maps a method and a pattern, such as "GET /contexts/{}", to a path into the document.
	operations map[string][]string

	mu     sync.Mutex
	unseen map[string]bool
}

var pathVariable = regexp.MustCompile(`\{\w+\}`)

func readDescription(t *testing.T) *description {
	d := &description{t: t, schemas: jsonschema.NewCompiler(), operations: map[string][]string{}, unseen: map[string]bool{}}
	text, err := os.ReadFile("../../../docs/openapi.yaml")
	check(t, err)
	check(t, yaml.Unmarshal(text, &d.document))
	d.schemas.AssertFormat()
	check(t, d.schemas.AddResource("openapi", d.document))
	for path := range d.at("paths") {
		for _, method := range []string{"get", "post", "delete"} {
			if place := []string{"paths", path, method}; d.at(place...) != nil {
				name := strings.ToUpper(method) + " " + pathVariable.ReplaceAllString(path, "{}")
				d.operations[name] = place
				for _, part := range slices.Concat(d.queryParameters(place), slices.Collect(maps.Keys(d.at(append(place, "responses")...)))) {
					d.unseen[name+" "+part] = part != "default"
				}
			}
		}
	}
	return d
}

func (d *description) at(place ...string) map[string]any {
	object := d.document
	for _, name := range place {
		object, _ = object[name].(map[string]any)
	}
	return object
}

// follow returns the place of a part of an operation, after a reference to a component.
func (d *description) follow(operation []string, part ...string) []string {
	place := slices.Concat(operation, part)
	if target, ok := d.at(place...)["$ref"].(string); ok {
		return strings.Split(target, "/")[1:]
	}
	return place
}

func (d *description) queryParameters(operation []string) (names []string) {
	for _, owner := range [][]string{operation[:2], operation} {
		list, _ := d.at(owner...)["parameters"].([]any)
		for _, parameter := range list {
			if parameter := parameter.(map[string]any); parameter["in"] == "query" {
				names = append(names, parameter["name"].(string))
			}
		}
	}
	return names
}

func (d *description) validate(place []string, mediaType string, text []byte) error {
	pointer := "openapi#"
	for _, name := range slices.Concat(place, []string{"content", mediaType, "schema"}) {
		pointer += "/" + url.PathEscape(strings.ReplaceAll(name, "/", "~1"))
	}
	schema, err := d.schemas.Compile(pointer)
	if err != nil {
		return err
	}
	if mediaType == bulk.MediaType { // described as the array of its lines
		text = fmt.Appendf(nil, "[%s]", bytes.ReplaceAll(bytes.TrimSpace(text), []byte("\n"), []byte(",")))
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	return cmp.Or(err, schema.Validate(value))
}

// compare holds one exchange to the description.
func (d *description) compare(r *http.Request, request []byte, answer *httptest.ResponseRecorder) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	name, status := r.Method+" "+pathVariable.ReplaceAllString(r.Pattern, "{}"), fmt.Sprint(answer.Code)
	operation := d.operations[name]
	if delete(d.unseen, name+" "+status); answer.Code >= 400 && d.at(d.follow(operation, "responses", status)...) == nil {
		status = "default"
	}
	if answer.Code < 400 {
		for parameter := range r.URL.Query() {
			if delete(d.unseen, name+" "+parameter); !slices.Contains(d.queryParameters(operation), parameter) {
				return fmt.Errorf("the parameter %s is not described", parameter)
			}
		}
		body := d.follow(operation, "requestBody")
		for mediaType := range d.at(append(body, "content")...) {
			if err := d.validate(body, mediaType, request); err != nil {
				return err
			}
		}
	}
	response := d.follow(operation, "responses", status)
	for header, rules := range d.at(append(response, "headers")...) {
		if rules.(map[string]any)["required"] == true && answer.Header().Get(header) == "" {
			return fmt.Errorf("the header %s is missing", header)
		}
	}
	if d.at(response...) != nil && d.at(response...)["content"] == nil && answer.Body.Len() == 0 {
		return nil
	}
	return d.validate(response, answer.Header().Get("Content-Type"), answer.Body.Bytes())
}

func (d *description) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(request))
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		if err := d.compare(r, request, answer); err != nil {
			d.t.Errorf("%s %s, answered %d: %v", r.Method, r.URL, answer.Code, err)
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	})
}

func TestOpenAPIHasEveryRoute(t *testing.T) {
	reg := testregistry.Start(t, testregistry.Options{})
	var routes []string
	for _, route := range server.NewHandler(reg.Registry, server.Options{}).Routes() {
		if explorer.Routes(reg.Registry)[strings.TrimPrefix(route, "GET ")] == nil { // the explorer's pages are for people
			routes = append(routes, pathVariable.ReplaceAllString(route, "{}"))
		}
	}
	slices.Sort(routes)
	if described := slices.Sorted(maps.Keys(readDescription(t).operations)); !slices.Equal(routes, described) {
		t.Errorf("the server has\n%q\nand the description\n%q", routes, described)
	}
}

// Every answer must fit the description, and every status and parameter in it must occur.
func TestOpenAPIEqualsTheAnswers(t *testing.T) {
	d, author, stranger := readDescription(t), testregistry.NewSigner(t), testregistry.NewSigner(t)
	reg := testregistry.Start(t, testregistry.Options{
		WrapHandler: d.watch, TokenHolders: []string{author.DID()}, Producers: []string{author.DID()}, PublishRate: 1000,
		Callbacks: testregistry.NewReceiver(t).Network(),
	})
	d.showKeyless(t)
	post := func(path string, body []byte, headers ...string) canon.Value {
		return reg.Do(t, http.MethodPost, path, body, headers...).JSON
	}
	made := func(body []byte, err error) []byte { check(t, err); return body }
	signed := func(request *acdp.Request, err error) []byte { check(t, err); return request.JSON() }

	hidden, now := reg.Publish(t, author, acdp.Draft{Title: "Hidden"}), time.Now()
	request := signed(acdp.Draft{
		Title: "Full", Summary: "s", Description: "d", Domain: "tests", Tags: []string{"red"}, Visibility: acdp.Public,
		DerivedFrom: []acdp.ID{hidden}, Metadata: map[string]any{"a": 1}, SchemaURI: "https://example.com/s",
		Anchors: []acdp.Anchor{{Scheme: "kedge.file", Hash: hashOf("file")}}, ExpiresAt: now.Add(time.Hour), DataPeriod: acdp.Period{Start: now, End: now},
	}.Sign(author))
	post("/contexts", request, "Idempotency-Key", "k")
	published := post("/contexts", request, "Idempotency-Key", "k")
	post("/contexts", signed(acdp.Draft{Title: "Other"}.Sign(author)), "Idempotency-Key", "k")
	post("/contexts", signed(acdp.Draft{Title: "Other"}.Sign(stranger)))
	post("/contexts", []byte("{}"))
	post("/contexts", make([]byte, acdp.MaxRequestBytes+1))
	post("/contexts", request, "Content-Type", "text/plain")
	reg.Publish(t, author, acdp.Draft{Title: "For a second page", Visibility: acdp.Public, Anchors: []acdp.Anchor{{Scheme: "kedge.file", Hash: hashOf("file")}}})

	id, lineage := acdp.ID(published.Get("ctx_id").Text()), "/lineages/"+published.Get("lineage_id").Text()
	for range 2 {
		post(testregistry.Path(id)+"/retract", made(acdp.SignEvent(author, id, acdp.Retraction, "why", now)))
	}
	for range 2 {
		post(testregistry.Path(id)+"/republish", made(acdp.SignEvent(author, id, acdp.Republication, "", now)))
	}

	login := "Bearer " + reg.LogIn(t, author)
	post("/auth/token", made(canon.Marshal(map[string]any{"agent_id": author.DID()})))
	post("/auth/static/issue", []byte(`{"name":"a"}`))
	post("/auth/static/issue", []byte(`{"name":"a","expires_at":"9999-01-01T00:00:00Z"}`), "Authorization", login)
	reg.Do(t, http.MethodGet, "/auth/static/tokens", nil, "Authorization", login)
	for range 2 {
		post("/auth/static/revoke", []byte(`{"name":"a"}`), "Authorization", login)
	}

	const early, late = "2001-01-01T00:00:00Z", "9999-01-01T00:00:00Z"
	filters := url.Values{
		"q": {"full"}, "kedge_prefix": {"true"}, "type": {"analysis"}, "domain": {"tests"}, "agent_id": {author.DID()}, "schema_uri": {"https://example.com/s"},
		"derived_from": {string(hidden)}, "tags": {"red"}, "status": {"any"}, "created_after": {early}, "created_before": {late},
		"expires_after": {early}, "expires_before": {late}, "data_period_start_after": {early}, "data_period_end_before": {late},
	}
	for _, search := range []string{"/contexts/search?", "/anchors/" + hashOf("file") + "?scheme=kedge.file&"} {
		if reg.Read(t, "", search+filters.Encode()).JSON.Get("matches").Len() != 1 {
			t.Errorf("%s finds nothing", search)
		}
		reg.Read(t, "", search+"cursor="+reg.Read(t, "", search+"limit=1").JSON.Get("next_cursor").Text())
		reg.Read(t, "", search+"limit=many")

		search = "/bulk" + strings.TrimPrefix(search, "/contexts")
		reg.Read(t, "", search+filters.Encode()+"&tree_size=2&known_size=1")
		first, err := bulk.ParseAnswer(reg.Read(t, "", search+"limit=1").Body)
		check(t, err)
		reg.Read(t, "", search+"cursor="+first.Next)
		reg.Read(t, "", search+"limit=many")
	}
	post("/bulk/records", made(bulk.Request{IDs: []acdp.ID{id, hidden}, Signers: []string{author.DID()}, Log: bulk.Log{KnownSize: 1}}.JSON()))
	post("/bulk/records", []byte("[]"))
	post("/bulk/derived?cursor=0.", made(bulk.Request{IDs: []acdp.ID{id}}.JSON()))
	post("/bulk/derived?cursor=7.", made(bulk.Request{IDs: []acdp.ID{id}}.JSON()))
	post("/contexts", request)
	copies := "/copies/" + published.Get("registry_receipt").Get("content_hash").Text() + "?changed="
	reg.Read(t, "", copies+"false&cursor="+reg.Read(t, "", copies+"false&limit=1").JSON.Get("next_cursor").Text())
	reg.Read(t, "", copies+"maybe")
	keyUsers := "/keys/" + author.PublicKey().Fingerprint() + "/users?cursor=&since=" + early
	reg.Read(t, reg.LogIn(t, reg.Operator), keyUsers)
	reg.Read(t, "", keyUsers)
	hiddenNext, err := canon.From(map[string]any{"supersedes": string(hidden), "version": 2})
	check(t, err)
	reg.Publish(t, author, acdp.Draft{Title: "Next", Base: hiddenNext})
	changes := acdp.ChangeQuery{Limit: 9, ChangeFilter: acdp.ChangeFilter{
		IDs: []acdp.ID{id}, Lineages: []acdp.LineageID{id.Lineage()}, Agents: []string{author.DID()}, LineageBuckets: []string{"a"},
		AgentBuckets: []string{"b"}, Kinds: []acdp.ChangeKind{acdp.LifecycleChange, acdp.SupersededChange},
	}}
	for _, query := range []string{changes.Encode(), "since=head", "since=1"} {
		reg.Do(t, http.MethodGet, "/changes?"+query, nil, "Authorization", login, "Accept-Encoding", "identity")
	}
	post("/subscriptions", []byte("{}"), "Authorization", login)
	subscription := post("/subscriptions", []byte(`{"filter":{"kind":["key_revocation"]},"callback_url":"https://example.com"}`), "Authorization", login)
	for _, method := range []string{http.MethodGet, http.MethodDelete, http.MethodGet, http.MethodDelete} {
		reg.Do(t, method, "/subscriptions/"+subscription.Get("subscription_id").Text(), nil, "Authorization", login)
	}
	noLineage := "/lineages/lin:" + hashOf("none")
	for _, path := range []string{
		testregistry.Path(id), testregistry.Path(id) + "/body", testregistry.Path(hidden), testregistry.Path(hidden) + "/body",
		testregistry.Path(id) + "?include=log_inclusion", lineage + "/current?include=log_inclusion",
		lineage, lineage + "/current", noLineage, noLineage + "/current", "/contexts/malformed",
		"/log/checkpoint", "/log/proof", "/log/proof?ctx_id=" + string(id), "/log/proof?ctx_id=" + string(hidden),
		"/log/proof?leaf_index=0&tree_size=2", "/log/proof?first=1&second=3", "/log/entries?start=0&end=3", "/log/entries",
		"/.well-known/acdp.json", "/.well-known/did.json", "/healthz", "/readyz",
	} {
		reg.Read(t, "", path)
	}
	reg.Do(t, http.MethodGet, testregistry.Path(id)+"/body", nil, "If-None-Match", "*")
	for _, signer := range []*did.Signer{author, reg.Operator} {
		post(testregistry.Path(id)+"/withhold", made(acdp.SignEvent(signer, id, protocol.WithholdOrder, "why", now)))
	}
	for _, path := range []string{testregistry.Path(id), testregistry.Path(id) + "/body", lineage, lineage + "/current", copies} {
		reg.Read(t, "", path)
	}
	check(t, reg.Store.Close())
	reg.Read(t, "", "/readyz")
	reg.Read(t, "", "/log/checkpoint")

	d.mu.Lock()
	defer d.mu.Unlock()
	for part, mustOccur := range d.unseen {
		if mustOccur {
			t.Errorf("%s is described, and never occurred", part)
		}
	}
}
