package acdp

import (
	"strings"
	"time"
)

const (
	timeLayout    = "2006-01-02T15:04:05.000Z"
	secondsLayout = "2006-01-02T15:04:05"

	// maxClockSkew is how far ahead of ours another party's clock may run.
	maxClockSkew = 2 * time.Minute
)

// FormatTime writes t as ACDP does: in UTC, cut to the millisecond.
func FormatTime(t time.Time) string { return t.UTC().Format(timeLayout) }

// parseTime reads an RFC 3339 time in UTC, of any precision.
func parseTime(text string) (t time.Time, ok bool) {
	// time.Parse alone would take an offset, a one-digit hour and a comma.
	const end = len(secondsLayout)
	if len(text) <= end || text[len(text)-1] != 'Z' || text[end] != 'Z' && text[end] != '.' || text[end-3] != ':' {
		return time.Time{}, false
	}
	// It would refuse a leap second.
	if strings.HasSuffix(text[:end], "23:59:60") {
		t, ok = parseTime(text[:end-2] + "59" + text[end:])
		return t.Add(time.Second), ok
	}
	t, err := time.Parse(time.RFC3339, text)
	return t, err == nil
}

// timeOf returns the time that a validated member holds, or zero without one.
func timeOf(text string) time.Time {
	t, _ := parseTime(text)
	return t
}
