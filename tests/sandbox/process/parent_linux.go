package process

import "syscall"

// DieWithParent has the kernel kill the child when its parent dies, even by SIGKILL.
func DieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
