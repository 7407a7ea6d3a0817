package canon

import "fmt"

// An Algorithm names a canonical form.
type Algorithm string

const (
	// RFC8785 is the JSON Canonicalization Scheme, which ACDP signs.
	RFC8785 Algorithm = "rfc8785"

	// CesteralV1 is the default of @cesteral/contract-hash. It differs from RFC8785
	// as JavaScript's objects do: names that are array indexes come first, by value,
	// and a lone surrogate is written as an escape.
	CesteralV1 Algorithm = "cesteral-c14n-v1"
)

// ParseAlgorithm returns the algorithm with this name. An empty name is an error.
func ParseAlgorithm(name string) (Algorithm, error) {
	switch alg := Algorithm(name); alg {
	case RFC8785, CesteralV1:
		return alg, nil
	}
	return "", fmt.Errorf("unknown algorithm %.40q: use %s or %s", name, RFC8785, CesteralV1)
}
