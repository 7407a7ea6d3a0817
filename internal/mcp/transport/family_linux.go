package transport

import "syscall"

// endWithParent has the kernel end the server if Kedge is killed before it can.
func endWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
