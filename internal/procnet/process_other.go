//go:build !linux

package procnet

import "syscall"

// tiedToParent asks for nothing: only Linux can end a child with its parent.
func tiedToParent() *syscall.SysProcAttr { return nil }
