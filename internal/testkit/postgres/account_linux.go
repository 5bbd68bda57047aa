package postgres

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// account is who the server runs as, or nil for this process's own user.
// PostgreSQL and PgBouncer refuse to run as root.
func account() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	u, err := user.Lookup("postgres")
	if err != nil {
		if u, err = user.Lookup("nobody"); err != nil {
			return nil, err
		}
	}
	uid, err := strconv.ParseUint(u.Uid, 10, 32)
	if err != nil {
		return nil, err
	}
	gid, err := strconv.ParseUint(u.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, err
}

func runUnprivileged(cmd *exec.Cmd) error {
	credential, err := account()
	// SIGKILL would leave the server's shared memory behind.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential, Pdeathsig: syscall.SIGQUIT}
	return err
}

func giveToServer(path string) error {
	credential, err := account()
	if credential == nil || err != nil {
		return err
	}
	return os.Chown(path, int(credential.Uid), int(credential.Gid))
}

func serverDir(parent string) (string, error) {
	if os.Geteuid() == 0 && !openToAll(parent) {
		parent = ""
	}
	dir, err := os.MkdirTemp(parent, "firn-postgres-")
	if err != nil {
		return "", err
	}
	return dir, giveToServer(dir)
}

func openToAll(dir string) bool {
	if info, err := os.Stat(dir); err != nil || !filepath.IsAbs(dir) || info.Mode()&0o001 == 0 {
		return false
	}
	return dir == "/" || openToAll(filepath.Dir(dir))
}
