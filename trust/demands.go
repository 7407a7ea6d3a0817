package trust

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// The stages of Policy.MaxAge and Policy.Metadata.
const (
	StageAge      acdp.Stage = "age"
	StageMetadata acdp.Stage = "metadata"
)

func (p Policy) validateContentDemands() error {
	if p.MaxAge < 0 {
		return errors.New("the maximum age is negative")
	}
	if _, err := canon.From(p.Metadata); err != nil {
		return fmt.Errorf("the metadata is not JSON: %w", err)
	}
	return nil
}

// checkContent adds the verdicts on a record's age and metadata.
func (p Policy) checkContent(report *acdp.Report) {
	if p.MaxAge != 0 {
		age, err := report.Authentic().Age()
		if err == nil {
			err = demand(age <= p.MaxAge, "it is %v old, and may be at most %v", age.Round(time.Second), p.MaxAge)
		}
		report.Add(StageAge, err, age.Round(time.Second).String())
	}
	if len(p.Metadata) > 0 {
		report.Add(StageMetadata, p.checkMetadata(report.Authentic().Metadata()), "")
	}
}

func (p Policy) checkMetadata(metadata canon.Value) error {
	for _, name := range slices.Sorted(maps.Keys(p.Metadata)) {
		wanted, err := canon.Marshal(p.Metadata[name])
		switch found := metadata.Get(name); {
		case err != nil:
			return err
		case !found.Exists():
			return refused("its metadata lacks %q, which must be %s", name, wanted)
		case !bytes.Equal(found.Raw(), wanted):
			return refused("its metadata has %.200s for %q, which must be %s", found.Raw(), name, wanted)
		}
	}
	return nil
}
