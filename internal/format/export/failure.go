package export

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// causes are the errors that a verdict depends on, by their names in a file.
var causes = map[string][]error{
	"withheld":    {acdp.ErrWithheld},
	"fork":        {acdp.ErrFork},
	"unreachable": {did.ErrUnreachable, context.Canceled, context.DeadlineExceeded},
	"unconfirmed": {did.ErrUnconfirmed},
}

func failureJSON(err error) map[string]any {
	var names []string
	for name, kinds := range causes {
		if slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return map[string]any{"message": strings.ToValidUTF8(err.Error(), "?"), "outcome": acdp.OutcomeOf(err), "code": acdp.CodeOf(err), "causes": names}
}

// A failure is an error that the exporter met.
type failure struct {
	message string
	causes  []error
}

func (f *failure) Error() string   { return "when the export was made: " + f.message }
func (f *failure) Unwrap() []error { return f.causes }

func parseFailure(written canon.Value) error {
	if !written.Exists() {
		return nil
	}
	f := &failure{message: written.Get("message").Text()}
	if code := written.Get("code").Text(); code != "" {
		f.causes = append(f.causes, &acdp.Error{Code: acdp.Code(code), Message: f.message, Remote: true})
	}
	for _, name := range written.Get("causes").Elements() {
		if kinds := causes[name.Text()]; kinds != nil {
			f.causes = append(f.causes, kinds[0])
		}
	}
	return acdp.WithOutcome(acdp.Outcome(written.Get("outcome").Text()), f)
}
