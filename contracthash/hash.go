package contracthash

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/borrow"
)

// Default is the algorithm of a manifest entry or a token that names none.
const Default = canon.CesteralV1

// JSON is a value as text, or already parsed.
type JSON interface {
	canon.Value | []byte | json.RawMessage
}

func parsed[T JSON](input T) (canon.Value, error) {
	switch input := any(input).(type) {
	case []byte:
		return canon.Parse(input)
	case json.RawMessage:
		return canon.Parse(input)
	}
	return any(input).(canon.Value), nil
}

// borrowed is parsed for a value that does not outlive use, which saves a copy.
func borrowed[T JSON, R any](input T, use func(canon.Value) (R, error)) (result R, err error) {
	var text []byte
	switch input := any(input).(type) {
	case canon.Value:
		return use(input)
	case []byte:
		text = input
	case json.RawMessage:
		text = input
	}
	err = borrow.Parse(text, func(v canon.Value) (err error) {
		result, err = use(v)
		return err
	})
	return result, err
}

// FromGo returns a Go value as [json.Marshal] would put it on the wire.
func FromGo(x any) (canon.Value, error) {
	text, err := json.Marshal(x)
	if err != nil {
		return canon.Value{}, err
	}
	return canon.Parse(text)
}

// IsHashedField reports whether a definition hash covers this member of a tool. It
// does not cover title, icons, execution or _meta.
func IsHashedField(name string) bool {
	switch name {
	case "name", "description", "inputSchema", "outputSchema", "annotations":
		return true
	}
	return false
}

// DefinitionHash returns the SHA-256, in lower-case hex, of the canonical form of
// a tool's name, description, inputSchema, outputSchema and annotations.
func DefinitionHash[T JSON](tool T, alg canon.Algorithm) (string, error) {
	return borrowed(tool, func(v canon.Value) (string, error) {
		if err := checkTool(v); err != nil {
			return "", err
		}
		return hexSum(v, alg, IsHashedField)
	})
}

func checkTool(v canon.Value) error {
	if v.Kind() != canon.Object {
		return fmt.Errorf("a tool must be an object, not %s", v.Kind())
	}
	return nil
}

// ActionHash returns the SHA-256, in lower-case hex, of the canonical form of any
// JSON value. It strips nothing: pass a call's arguments through [ExecutableArgs].
func ActionHash[T JSON](input T, alg canon.Algorithm) (string, error) {
	return borrowed(input, func(v canon.Value) (string, error) { return hexSum(v, alg, nil) })
}

func hexSum(v canon.Value, alg canon.Algorithm, keep func(string) bool) (string, error) {
	sum, err := v.Sum(alg, keep)
	if err != nil {
		return "", err
	}
	var digits [2 * len(sum)]byte
	hex.Encode(digits[:], sum[:])
	return string(digits[:]), nil
}

// Canonical returns the text that [ActionHash] hashes.
func Canonical[T JSON](input T, alg canon.Algorithm) ([]byte, error) {
	return borrowed(input, func(v canon.Value) ([]byte, error) { return v.Append(nil, alg) })
}

// HasOrderSensitiveKeys reports whether the two algorithms order the members of
// any object in the input differently. If not, they give it the same hash.
func HasOrderSensitiveKeys[T JSON](input T) (bool, error) {
	v, err := parsed(input)
	return v.OrderSensitive(), err
}

// ExecutableArgs returns a call's arguments without the top-level members whose
// names start with "__" or are in exclude. Anything but an object is unchanged.
func ExecutableArgs[T JSON](args T, exclude []string) (canon.Value, error) {
	v, err := parsed(args)
	if err != nil {
		return v, err
	}
	return v.Filter(func(name string) bool {
		return !strings.HasPrefix(name, "__") && !slices.Contains(exclude, name)
	}), nil
}
