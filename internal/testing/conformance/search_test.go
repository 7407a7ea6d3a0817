package conformance

import (
	"net/http"
	"net/url"
	"strings"
	"time"
)

var searchFixtures = family{
	"cur-001": {run: expiredCursor},
	"cur-002": {run: invalidCursor},
}

func (f fixture) endpoint() string { return strings.TrimPrefix(f.text("input.endpoint"), "GET ") }

// withCursor returns a registry, and the path of the second page of the fixture's search.
func withCursor(f fixture) (*world, string) {
	w := withRegistry(f)
	for range 2 {
		w.publish(request(key1, object{"title": "Market data"}))
	}
	search, _, _ := strings.Cut(f.endpoint(), "cursor=")
	cursor := w.get(search + "limit=1").JSON.Get("next_cursor").Text()
	return w, search + "limit=1&cursor=" + url.QueryEscape(cursor)
}

func expiredCursor(f fixture) {
	w, next := withCursor(f)
	w.clock.Advance(time.Hour - time.Second)
	f.equal("matches within the hour", w.get(next).JSON.Get("matches").Len(), 1)
	w.clock.Advance(time.Minute)
	f.wantAnswer(w.get(next))
}

func invalidCursor(f fixture) {
	w, next := withCursor(f)
	f.wantStatus(w.get(next), http.StatusOK)
	f.wantAnswer(w.get(f.endpoint()))
	f.wantAnswer(w.get(next[:len(next)-4]))
	_, foreign := withCursor(f)
	f.wantAnswer(w.get(foreign))
}
