package transport

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/windows"

	"github.com/kedge-acdp/kedge/internal/shell"
)

// A family is a server and its descendants: launchers such as npx put the real
// server two generations down. Here it is a job object.
type family struct{ kill func() }

func programCommand(path string, args []string) (*exec.Cmd, error) {
	if kind := strings.ToLower(filepath.Ext(path)); kind != ".cmd" && kind != ".bat" {
		return exec.Command(path, args...), nil
	}
	line, err := batchLine(path, args)
	return shell.Command(context.Background(), line), err
}

func startFamily(command *exec.Cmd) (family, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return family{}, err
	}
	kill := sync.OnceFunc(func() {
		_ = windows.TerminateJobObject(job, 1)
		_ = windows.CloseHandle(job)
	})
	if err := command.Start(); err != nil {
		kill()
		return family{}, err
	}
	if err := addToJob(job, command.Process.Pid); err != nil {
		kill()
		_ = command.Process.Kill()
		_ = command.Wait()
		return family{}, err
	}
	return family{kill}, nil
}

func addToJob(job windows.Handle, pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	return windows.AssignProcessToJobObject(job, process)
}

// terminate does nothing: Windows has no request to end that a server could obey.
func (family) terminate() {}
