package registry_test

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func digest(text string) string { return acdp.FormatHash(sha256.Sum256([]byte(text))) }

// searchAll follows a search to its end. The path ends in its query string.
func (n node) searchAll(token, path string) (ids []acdp.ID, pages []response) {
	n.t.Helper()
	for cursor := ""; len(pages) == 0 || cursor != ""; {
		got := n.Read(n.t, token, path+"&cursor="+url.QueryEscape(cursor))
		page, err := acdp.ParsePage(got.Body)
		if err != nil {
			n.t.Fatalf("%s: %s", path, got.Body)
		}
		for _, match := range page.Matches {
			ids = append(ids, match.ID)
		}
		cursor, pages = page.Next, append(pages, got)
	}
	return ids, pages
}

func TestWordsMatchInAnyScriptAndOperatorsAreWords(t *testing.T) {
	n, signer := start(t, options{}), testregistry.NewSigner(t)
	for _, test := range []struct {
		title        string
		finds, fails []string
	}{
		{"Licence reviewed.", []string{"LICENCE", "reviewed licence", " reviewed. "}, []string{"review", "licence missing", "lic*"}},
		{"Straße ΟΔΟΣ Привет İstanbul", []string{"STRASSE", "οδος", "οδοσ", "пРИВЕТ", "istanbul"}, []string{"strase"}},
		{"Cafe\u0301 ＡＢＣ", []string{"CAFÉ", "abc"}, []string{"cafe"}},
		{"東京都の天気", []string{"東京", "天気", "都", "京都の"}, []string{"京東", "東天"}},
		{"รายงานประจำปี", []string{"รายงาน"}, []string{"งานราย"}},
		{"shipped✅ && ❤️", []string{"✅", "shipped", "&&", "❤"}, []string{"||", "❌"}},
		{"Notes on C, and NET", []string{"c", "net", "did:key"}, []string{"C++", "c#", ".net", "on-c"}},
		{"Notes on C++17 (and C#)", []string{"c++", "C# notes", "c++17", "c"}, []string{"c--", "c++20"}},
		{`cats AND dogs`, []string{"cats and dogs", "dogs cats"}, []string{`"dogs cats"`, "cats OR birds", "cats NOT birds", "NEAR(cats dogs)", "'", "\x00"}},
	} {
		id := n.Publish(t, signer, public(test.title))
		for _, q := range slices.Concat(test.finds, test.fails) {
			ids, _ := n.searchAll("", "/contexts/search?q="+url.QueryEscape(q))
			if found := slices.Contains(ids, id); found != slices.Contains(test.finds, q) {
				t.Errorf("%q in %q: %t", q, test.title, found)
			}
		}
	}
}

func TestPagesPassOverWhatOnlyTheIndexMatches(t *testing.T) {
	n, signer := start(t, options{}), testregistry.NewSigner(t)
	var want []acdp.ID
	for _, title := range []string{"C++", "C", "C", "C", "C++", "C++", "C", "C++", "C"} {
		if id := n.Publish(t, signer, public(title)); title == "C++" {
			want = slices.Insert(want, 0, id)
		}
	}
	for limit := 1; limit < 11; limit++ {
		if got, _ := n.searchAll("", fmt.Sprint("/contexts/search?q=C%2B%2B&limit=", limit)); !slices.Equal(got, want) {
			t.Errorf("with %d a page: got %v, want %v", limit, got, want)
		}
	}
}

func TestMalformedFilters(t *testing.T) {
	n := start(t, options{})
	for _, query := range []string{
		"limit=abc", "limit=0", "limit=-1", "limit=1.5", "status=gone", "type=Nope", "agent_id=me", "derived_from=x", "tags=a,,b",
		"created_after=yesterday", "expires_before=2026-13-01T00:00:00Z", "q=%ff", "q=%zz", "q=a&q=b",
		"q=" + strings.Repeat("a+", 33), "q=" + strings.Repeat("a", 4097), "tags=a" + strings.Repeat(",a", 200),
	} {
		t.Run(query[:min(len(query), 30)], func(t *testing.T) {
			expect(t, n.Read(t, "", "/contexts/search?"+query), 400, acdp.SchemaViolation)
		})
	}
	for _, path := range []string{"sha256:abc", strings.ToUpper(digest("x")), digest("x") + "?scheme=file"} {
		expect(t, n.Read(t, "", "/anchors/"+path), 400, acdp.SchemaViolation)
	}
	expect(t, n.Read(t, "", "/contexts/search?limit=9999999999&scheme=x&unknown=1&q="+strings.Repeat("a+", 32)), 200, "")
}

func TestCursors(t *testing.T) {
	clock := testregistry.NewClock(time.Now())
	n, owner := start(t, options{Now: clock.Now}), testregistry.NewSigner(t)
	oldest := n.Publish(t, owner, public("oldest"))
	n.Publish(t, owner, acdp.Draft{Title: "private"})
	n.Publish(t, owner, public("newest"))
	cursor := n.Read(t, n.LogIn(t, owner), "/contexts/search?limit=1").JSON.Get("next_cursor").Text()
	n.Publish(t, owner, public("later"))

	clock.Advance(time.Hour)
	got := start(t, n.Options).Read(t, "", "/contexts/search?cursor="+cursor)
	if page := must(acdp.ParsePage(got.Body)); len(page.Matches) != 1 || page.Matches[0].ID != oldest {
		t.Errorf("the owner's cursor gave a stranger %s", got.Body)
	}
	expect(t, start(t, options{}).Read(t, "", "/contexts/search?cursor="+cursor), 400, acdp.InvalidCursor)
	for _, bad := range []string{"nonsense!", cursor[1:], cursor[1:] + cursor[:1], n.Challenge(t, owner.DID()).Nonce} {
		expect(t, n.Read(t, "", "/contexts/search?cursor="+bad), 400, acdp.InvalidCursor)
	}
	clock.Advance(time.Second)
	expect(t, n.Read(t, "", "/contexts/search?cursor="+cursor), 400, acdp.CursorExpired)
}

func TestPagesAreBounded(t *testing.T) {
	n, signer := start(t, options{}), testregistry.NewSigner(t)
	for _, test := range []struct {
		word         string
		draft        acdp.Draft
		count, pages int
	}{
		{"many", acdp.Draft{}, 101, 2},
		{"wordy", acdp.Draft{Summary: strings.Repeat("\x01", 1000)}, 25, 3},
		{"heavy", acdp.Draft{Anchors: []acdp.Anchor{{Scheme: "a.b", Hash: digest(""), Extra: object{"x": strings.Repeat("x", 900_000)}}}}, 6, 2},
	} {
		test.draft.Title, test.draft.Visibility = test.word, acdp.Public
		request := signed(signer, test.draft)
		race(test.count, func(int) response { return n.post(request) })
		ids, pages := n.searchAll("", "/contexts/search?limit=500&q="+test.word)
		if len(ids) != test.count || len(pages) != test.pages || len(pages[0].Body) > 64_000 {
			t.Errorf("%s: %d matches on %d pages, the first of %d bytes", test.word, len(ids), len(pages), len(pages[0].Body))
		}
	}
}

func TestHiddenRecordsDoNotShapeAStrangersPages(t *testing.T) {
	n, owner := start(t, options{ScanBudget: 4}), testregistry.NewSigner(t)
	n.Publish(t, owner, public("merger"))
	race(40, func(i int) response { return n.post(signed(owner, acdp.Draft{Title: fmt.Sprint("merger ", i)})) })
	for _, token := range []string{"", n.LogIn(t, testregistry.NewSigner(t))} {
		ids, pages := n.searchAll(token, "/contexts/search?q=merger")
		if total, _ := pages[0].JSON.Get("total_estimate").Int(); len(ids) != 1 || len(pages) != 1 || total != 1 {
			t.Errorf("%d matches on %d pages: %s", len(ids), len(pages), pages[0].Body)
		}
	}
}
