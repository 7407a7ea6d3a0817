package records

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/trust"
)

// sourcesLifetime is how long the verdicts on a draft's sources serve the lines after it.
const sourcesLifetime = 5 * time.Second

// A flawedSource is one that does not stand, or else could not be checked.
type flawedSource struct {
	id       acdp.ID
	err      error
	isFallen bool
}

// knownSources has the flawed ones of each list of sources. Many drafts have the same list.
type knownSources = *cache.Memo[string, []flawedSource]

func newKnownSources() knownSources {
	return cache.NewMemo[string, []flawedSource](sourcesLifetime, time.Now)
}

// checkSources refuses to build on a record that does not stand, since publishing is
// permanent. A source that cannot be checked may only be private, or far away.
func (p *publisher) checkSources(ctx context.Context, notes noter, sources []acdp.ID) error {
	if len(sources) == 0 {
		return nil
	}
	c, err := p.connect()
	if err != nil {
		return err
	}
	sum := sha256.Sum256(fmt.Append(nil, sources))
	flawed, err := p.sources.Get(ctx, string(sum[:]), func(ctx context.Context) ([]flawedSource, error) { return findFlawed(ctx, c, sources), nil })
	if len(flawed) > 0 {
		p.sources.Forget(string(sum[:])) // their errors may be large
	}
	for _, source := range flawed {
		if source.isFallen {
			return exit.No.Because(exit.WithFix(fmt.Errorf("the source %s does not stand: %w", source.id, source.err),
				"if the record is meant to build on it all the same, pass --allow-retracted-source"))
		}
		notes.Note(fmt.Sprintf("the source %s could not be checked: %v", source.id, source.err))
	}
	return err
}

func findFlawed(ctx context.Context, c *client.Client, sources []acdp.ID) (flawed []flawedSource) {
	for _, source := range c.Decide(ctx, trust.Policy{AnySigner: true}, sources...).Results() {
		if err := source.Err(); err != nil {
			isFallen := trust.VerdictOf(err) == trust.No && source.Authentic() != nil || errors.Is(err, acdp.ErrWithheld)
			flawed = append(flawed, flawedSource{source.ID, err, isFallen})
		}
	}
	return flawed
}
