package audit

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
)

// deleteOnClose is FILE_FLAG_DELETE_ON_CLOSE, which os.OpenFile passes on.
const deleteOnClose = 0x04000000

// createTemp returns a file that the system deletes when the process ends.
func createTemp(dir string) (*os.File, error) {
	name := filepath.Join(cmp.Or(dir, os.TempDir()), "firn-check-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|deleteOnClose, 0o600)
}
