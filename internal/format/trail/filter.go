package trail

import "time"

// A Filter selects the calls that fit all that is set.
type Filter struct {
	Since, Until                      time.Time // a call began at or after Since, and before Until
	Server, Version, Tool, Definition string
	Outcome                           Outcome
}

// Fits reports whether the filter selects a call.
func (f Filter) Fits(call Call) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(f.Server, call.Server) && is(f.Version, call.Version) && is(f.Tool, call.Tool) &&
		is(f.Definition, call.Definition) && is(string(f.Outcome), string(call.Outcome)) &&
		!call.StartedAt.Before(f.Since.Truncate(time.Millisecond)) &&
		(f.Until.IsZero() || call.StartedAt.Before(f.Until.Truncate(time.Millisecond)))
}

// Tags returns those that the record of each selected call has. Only a Server rules
// out the records without labels.
func (f Filter) Tags() []string {
	switch {
	case f.Server == "":
		return nil
	case f.Version == "":
		return []string{ServerTag(f.Server)}
	}
	return []string{ServerTag(f.Server), versionTag(f.Version)}
}
