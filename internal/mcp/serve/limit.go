package serve

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
)

// A Limit is who may read what an agent publishes, at the most. Its zero value is the
// signer alone.
type Limit struct {
	// Public allows any readers.
	Public bool
	// Audience are the DIDs that a record may name as its readers.
	Audience []string
}

type readable interface {
	Visibility() acdp.Visibility
	Audience() []string
}

// check is applied to what is signed, so it holds however the readers came about. A
// private record's audience can read it too.
func (l Limit) check(record readable) error {
	if l.Public {
		return nil
	}
	if record.Visibility() != acdp.Private && record.Visibility() != acdp.Restricted {
		return errors.New("it is public, and the user has not started the server with --allow-public")
	}
	for _, reader := range record.Audience() {
		if !slices.Contains(l.Audience, reader) {
			return fmt.Errorf("%s may read it, and the user has not named them with --allow-audience", reader)
		}
	}
	return nil
}
