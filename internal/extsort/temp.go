//go:build !windows

package extsort

import (
	"errors"
	"os"
)

// CreateTemp returns a file with no name, which even kill -9 cannot leave behind.
func CreateTemp(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "firn-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
