package extsort

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
)

// deleteOnClose is FILE_FLAG_DELETE_ON_CLOSE, which os.OpenFile passes on.
const deleteOnClose = 0x04000000

// CreateTemp returns a file that the system deletes when the process ends.
func CreateTemp(dir string) (*os.File, error) {
	name := filepath.Join(cmp.Or(dir, os.TempDir()), "firn-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|deleteOnClose, 0o600)
}
