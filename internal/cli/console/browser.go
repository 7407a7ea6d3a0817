package console

import (
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/pkg/browser"
)

// OpenBrowser may fail or block, so print the address first. BROWSER names the program.
func OpenBrowser(address string) {
	if words := strings.Fields(os.Getenv("BROWSER")); len(words) > 0 {
		_ = exec.Command(words[0], append(words[1:], address)...).Run() //nolint:gosec // the user's own choice
		return
	}
	browser.Stdout, browser.Stderr = io.Discard, io.Discard
	_ = browser.OpenURL(address)
}
