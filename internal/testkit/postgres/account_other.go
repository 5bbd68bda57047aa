//go:build !linux

package postgres

import (
	"os"
	"os/exec"
)

func runUnprivileged(*exec.Cmd) error { return nil }

func giveToServer(string) error { return nil }

func serverDir(parent string) (string, error) { return os.MkdirTemp(parent, "firn-postgres-") }
