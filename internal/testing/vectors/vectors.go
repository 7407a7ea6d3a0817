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

// Path returns a path in the [Folder]. It skips the test without that folder.
func Path(t testing.TB, elements ...string) string {
	t.Helper()
	folder := Folder()
	if _, err := os.Stat(folder); err != nil {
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
