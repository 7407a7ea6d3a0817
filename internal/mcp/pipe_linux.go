package mcp

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// WidenPipe lets a pipe hold 1 MiB in place of 64 KiB, so that a large message takes
// fewer turns between the two processes. It leaves any other stream as it is.
func WidenPipe(stream any) {
	file, isFile := stream.(syscall.Conn)
	if !isFile {
		return
	}
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) })
	}
}
