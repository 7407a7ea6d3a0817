package trust

import (
	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/strictjson"
)

// ListReader reads the record in a file that a pin names.
type ListReader func(path string) (*acdp.Unverified, error)

// ParseListPins reads a file of pins, as docs/trust-lists.md defines it. It is as strict
// as ParsePolicy.
func ParseListPins(text []byte, read ListReader) ([]ListPin, error) {
	root := strictjson.Parse(text)
	root.Allow("names", "trust_lists")
	pins := readNames(root.Optional("names")).listPins(root.Member("trust_lists"), read)
	return pins, root.Err()
}

func (n didsByName) listPins(written strictjson.Value, read ListReader) (pins []ListPin) {
	for _, item := range written.Items() {
		item.Allow("issuer", "list_id", "issuer_key_fingerprints", "min_serial", "attests_keys", "file")
		pin := ListPin{Issuer: n.resolve(item.Member("issuer")), ListID: item.Member("list_id").Text(), MinSerial: item.Optional("min_serial").Count()}
		pin.AttestsKeys = item.Optional("attests_keys").Bool()
		for _, fingerprint := range item.Optional("issuer_key_fingerprints").Items() {
			pin.Fingerprints = append(pin.Fingerprints, fingerprint.Text())
		}
		if file := item.Optional("file"); file.Text() != "" {
			if held, err := read(file.Text()); err != nil {
				file.Refuse("cannot be read: %v", err)
			} else if pin.Held = append(pin.Held, held); !(&listSeries{pin: pin}).isClaimedBy(held.Body()) {
				file.Refuse("is not a signed version of %v", pin)
			}
		}
		pins = append(pins, pin)
	}
	return pins
}
