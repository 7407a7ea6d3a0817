//go:build unix

package transport

import (
	"os/exec"
	"syscall"
)

// A family is a server and its descendants: launchers such as npx put the real
// server two generations down. Here it is a process group.
type family struct{ group int }

func programCommand(path string, args []string) (*exec.Cmd, error) {
	return exec.Command(path, args...), nil
}

func startFamily(command *exec.Cmd) (family, error) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	endWithParent(command.SysProcAttr)
	if err := command.Start(); err != nil {
		return family{}, err
	}
	return family{command.Process.Pid}, nil
}

func (f family) terminate() { _ = syscall.Kill(-f.group, syscall.SIGTERM) }
func (f family) kill()      { _ = syscall.Kill(-f.group, syscall.SIGKILL) }
