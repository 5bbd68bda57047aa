//go:build !windows

package audit

import (
	"errors"
	"os"
)

// createTemp returns a file with no name, which even kill -9 cannot leave behind.
func createTemp(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "firn-check-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
