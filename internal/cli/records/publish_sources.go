package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/trust"
)

// checkSources refuses to build on a record that does not stand, since publishing is
// permanent. A source that cannot be checked may only be private, or far away.
func checkSources(ctx context.Context, stdio noter, connect func() (*client.Client, error), request *acdp.Request) error {
	if len(request.DerivedFrom()) == 0 {
		return nil
	}
	c, err := connect()
	if err != nil {
		return err
	}
	for _, source := range c.Decide(ctx, trust.Policy{AnySigner: true}, request.DerivedFrom()...).Results() {
		switch err := source.Err(); {
		case trust.VerdictOf(err) == trust.No && source.Authentic() != nil, errors.Is(err, acdp.ErrWithheld):
			return exit.No.Because(exit.WithFix(fmt.Errorf("the source %s does not stand: %w", source.ID, err),
				"if the record is meant to build on it all the same, pass --allow-retracted-source"))
		case err != nil:
			stdio.Note(fmt.Sprintf("the source %s could not be checked: %v", source.ID, err))
		}
	}
	return nil
}
