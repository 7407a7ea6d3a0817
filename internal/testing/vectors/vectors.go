// Package vectors lets tests find the public test data that other projects
// publish, which is kept outside this repository.
package vectors

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Folder returns the folder that KEDGE_VECTORS names, by default ../shared/vectors
// beside the repository. It may not exist.
func Folder() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return cmp.Or(os.Getenv("KEDGE_VECTORS"), filepath.Join(filepath.Dir(thisFile), "..", "..", "..", "..", "shared", "vectors"))
}

// Path returns a path in the [Folder]. Without that folder it skips the test, or fails
// it under KEDGE_TEST_REQUIRE_ALL=1. With KEDGE_VECTORS=none it always skips.
func Path(t testing.TB, elements ...string) string {
	t.Helper()
	folder := Folder()
	switch _, err := os.Stat(folder); {
	case folder == "none":
		t.Skip("KEDGE_VECTORS=none turns the public test vectors off")
	case err != nil && os.Getenv("KEDGE_TEST_REQUIRE_ALL") == "1":
		t.Fatalf("no public test vectors (set KEDGE_VECTORS to their folder, or to none): %v", err)
	case err != nil:
		t.Skipf("no public test vectors (set KEDGE_VECTORS): %v", err)
	}
	return filepath.Join(append([]string{folder}, elements...)...)
}

// Read returns the contents of the file at Path.
func Read(t testing.TB, elements ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(t, elements...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}
