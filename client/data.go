package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
)

// StageData is the stage that CheckData adds.
const StageData acdp.Stage = "data"

// maxUnsizedData bounds data whose reference states a smaller size, or none.
const maxUnsizedData = 1 << 30

// CheckData adds a verdict to the report for each of the record's data_refs. It
// fetches those at an https location and compares them with their hash. Whatever
// it finds, the record stays as authentic as it was.
func (c *Client) CheckData(ctx context.Context, report *acdp.Report) {
	record := report.Authentic()
	if record == nil {
		return
	}
	for i, ref := range record.DataRefs() {
		name := fmt.Sprintf("data_refs[%d]", i)
		switch {
		case ref.Encoding != "":
			report.Add(StageData, nil, name+" is embedded, and so signed")
		case ref.Hash == "":
			report.Skip(StageData, name+" has no content_hash to compare with")
		default:
			err := c.FetchData(ctx, ref, io.Discard)
			if err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
			report.Add(StageData, err, name+" at "+ref.Location+" has its hash")
		}
	}
}

// FetchData streams the data at a reference's location into w, and checks its
// hash. Trust what w received only if FetchData returns nil.
func (c *Client) FetchData(ctx context.Context, ref acdp.DataRef, w io.Writer) error {
	if ref.Hash == "" {
		return errors.New("there is no content_hash to compare with")
	}
	if !strings.HasPrefix(ref.Location, "https://") {
		return fmt.Errorf("%w: only https locations are fetched", ErrRefused)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, ref.Location, nil)
	if err != nil {
		return err
	}
	// The hash is of the stored bytes, so a .gz file must not be unpacked on its way.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered with HTTP status %d", ref.Location, response.StatusCode)
	}
	hash, limit := sha256.New(), max(ref.Size, maxUnsizedData)
	size, err := io.Copy(io.MultiWriter(hash, w), io.LimitReader(response.Body, limit+1))
	switch {
	case err != nil:
		return err
	case size > limit:
		return fmt.Errorf("%s has more than the limit of %d bytes", ref.Location, limit)
	case acdp.FormatHash([sha256.Size]byte(hash.Sum(nil))) != ref.Hash:
		return acdp.Errorf(acdp.DataRefHashMismatch, "%s is not the data that was signed for", ref.Location)
	}
	return nil
}
