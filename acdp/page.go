package acdp

// A Page is one page of a search. It is unsigned, so it only says where to look.
type Page struct {
	Matches []Match
	// Next is the cursor of the next page. Only HasNext says whether there is one:
	// a page may be empty and not the last.
	Next    string
	HasNext bool
}

// A Match is a record that a registry claims to fit a search.
type Match struct {
	ID      ID
	Lineage LineageID
	Agent   string
	Title   string
}

// ParsePage reads the answer to a search.
func ParsePage(text []byte) (*Page, error) {
	answer, err := parseAs(pageShape, text)
	if err != nil {
		return nil, recode(SchemaViolation, "the search result", err)
	}
	cursor := answer.Get("next_cursor")
	page := &Page{Next: cursor.Text(), HasNext: cursor.Exists()}
	for _, match := range answer.Get("matches").Elements() {
		page.Matches = append(page.Matches, Match{ID(match.Get("ctx_id").Text()), LineageID(match.Get("lineage_id").Text()), match.Get("agent_id").Text(), match.Get("title").Text()})
	}
	return page, nil
}
