//go:build unix

package shell

import (
	"context"
	"os/exec"
)

// Command returns the command that runs a line.
func Command(ctx context.Context, line string) *exec.Cmd {
	return exec.CommandContext(ctx, "/bin/sh", "-c", line)
}
