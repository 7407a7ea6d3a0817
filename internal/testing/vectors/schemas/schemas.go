// Package schemas gives tests the official JSON Schemas of ACDP.
package schemas

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kedge-acdp/kedge/internal/testing/vectors"
)

// A Set holds the schemas by their short names, such as "publish-request".
type Set map[string]*jsonschema.Schema

// Load compiles every schema, with formats asserted. It skips the test without
// the public vectors.
func Load(t testing.TB) Set {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	files, err := filepath.Glob(vectors.Path(t, "acdp", "schemas", "json", "acdp-*.schema.json"))
	check(err)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	ids := map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(err)
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		check(err)
		name := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(file), "acdp-"), ".schema.json")
		ids[name] = document.(map[string]any)["$id"].(string)
		check(compiler.AddResource(ids[name], document))
	}
	delete(ids, "index") // it also names schemas that the vectors lack
	set := Set{}
	for name, id := range ids {
		set[name], err = compiler.Compile(id)
		check(err)
	}
	return set
}

// Validate checks JSON text against the named schema.
func (s Set) Validate(name string, text []byte) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	return s[name].Validate(document)
}
