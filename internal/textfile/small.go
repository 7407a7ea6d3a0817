package textfile

import (
	"fmt"
	"io"
	"os"
)

const maxSmallFile = 1 << 20

// ReadSmall reads a key, a passphrase or certificates. It stops at 1 MiB, so
// that a wrong path is refused at once.
func ReadSmall(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(NewReader(file), maxSmallFile+1))
	if len(text) > maxSmallFile {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxSmallFile>>20)
	}
	return text, err
}
