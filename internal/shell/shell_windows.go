package shell

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"syscall"
)

// Command returns the command that runs a line.
func Command(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /e:on /v:off /s /c "` + line + `"`}
	return command
}
