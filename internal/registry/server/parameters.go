package server

import (
	"cmp"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
)

// parameters reads a query string, and keeps the first thing wrong with it. An
// empty value counts as absent, as an HTML form sends it.
type parameters struct {
	values url.Values
	err    error
}

func parseParameters(query string) *parameters {
	values, err := url.ParseQuery(query)
	p := &parameters{values: values}
	if err != nil {
		p.fail("the query string", "must be percent-encoded")
	}
	return p
}

func (p *parameters) fail(name, rule string) {
	p.err = cmp.Or[error](p.err, acdp.Errorf(acdp.SchemaViolation, "%s %s", name, rule))
}

func (p *parameters) has(name string) bool { return p.text(name) != "" }

func (p *parameters) text(name string) string {
	if len(p.values[name]) > 1 {
		p.fail(name, "must be given once")
	}
	return p.values.Get(name)
}

// number returns a required whole number that is at least least.
func (p *parameters) number(name string, least int64) int64 {
	n, err := strconv.ParseUint(p.text(name), 10, 63)
	if err != nil || int64(n) < least {
		p.fail(name, "must be a whole number, at least "+strconv.FormatInt(least, 10))
	}
	return int64(n)
}

func (p *parameters) numberOr(name string, least, absent int64) int64 {
	if !p.has(name) {
		return absent
	}
	return p.number(name, least)
}

// limit returns the size of a page, or 0 for the default.
func (p *parameters) limit() int { return int(min(p.numberOr("limit", 1, 0), math.MaxInt32)) }

func (p *parameters) flag(name string) bool {
	value := p.text(name)
	if value != "" && value != "true" && value != "false" {
		p.fail(name, "must be true or false")
	}
	return value == "true"
}

func (p *parameters) time(name string) *time.Time {
	if !p.has(name) {
		return nil
	}
	t, err := time.Parse(time.RFC3339, p.text(name))
	if err != nil {
		p.fail(name, "must be an RFC 3339 time, such as 2026-03-01T09:00:00Z")
	}
	return &t
}
