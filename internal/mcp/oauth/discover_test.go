package oauth

import "testing"

func TestOneTenantCannotAnswerForAnother(t *testing.T) {
	for _, c := range []struct {
		found, asked   string
		wasNamed, want bool
	}{
		{"https://id.example/a", "https://id.example/a", true, true},
		{"https://id.example/", "https://id.example", true, true},
		{"https://id.example", "https://id.example/a", true, false},
		{"https://id.example/a", "https://id.example", true, false},
		{"https://id.example/oauth", "https://id.example", false, true},
		{"https://other.example", "https://id.example", false, false},
	} {
		if got := isSameIssuer(c.found, c.asked, c.wasNamed); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
