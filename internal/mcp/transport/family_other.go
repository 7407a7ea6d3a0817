//go:build unix && !linux

package transport

import "syscall"

// endWithParent has no means here: a server whose parent is killed sees its input end.
func endWithParent(*syscall.SysProcAttr) {}
