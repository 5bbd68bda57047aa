//go:build !linux

package proc

import "os/exec"

func dieWithParent(*exec.Cmd) {}
