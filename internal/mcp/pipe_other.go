//go:build !linux

package mcp

// WidenPipe does nothing: only Linux can resize a pipe.
func WidenPipe(any) {}
