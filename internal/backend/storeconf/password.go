package storeconf

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"

	"github.com/firnid/firn/internal/backend/secretfile"
)

// Password takes the password from the URL itself, password_file or
// password_env, so call it once. Its result gives the present password, or ""
// if there is none: call that for each login, since a file may be rotated.
//
// Its errors name neither the file nor the variable, since people put the
// password itself there by mistake.
func (u *URL) Password() (func() string, error) {
	first, file, err := u.firstPassword()
	var latest atomic.Pointer[string]
	latest.Store(&first)
	return func() string {
		// A pipe can be read only once, and a file may be empty while it is replaced.
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			if fresh, err := secretfile.Text(file); err == nil {
				latest.Store(&fresh)
			}
		}
		return *latest.Load()
	}, err
}

func (u *URL) firstPassword() (password, file string, err error) {
	inline, hasInline := u.take("password")
	file, hasFile := u.take("password_file")
	variable, hasVariable := u.take("password_env")
	sources := 0
	for _, given := range []bool{u.password != nil, hasInline, hasFile, hasVariable} {
		if given {
			sources++
		}
	}
	switch {
	case sources > 1:
		return "", "", errors.New("store URL gives more than one password; keep one of USER:PASSWORD@, password, password_file and password_env")
	case u.password != nil:
		return u.password(), "", nil
	case hasFile:
		password, err = passwordFromFile(file)
		return password, file, err
	case hasVariable:
		// A variable filled from a file often keeps the file's line ending.
		password := strings.TrimRight(os.Getenv(variable), "\r\n")
		if password == "" {
			return "", "", errors.New("the variable that password_env names is empty or not set; give its name without '$'")
		}
		return password, "", nil
	}
	return inline, "", nil
}

func passwordFromFile(path string) (string, error) {
	var pathErr *fs.PathError
	if _, err := os.Stat(path); errors.As(err, &pathErr) {
		return "", fmt.Errorf("cannot read the file that password_file names: %w", pathErr.Err)
	}
	password, err := secretfile.Text(path)
	if err != nil {
		return "", fmt.Errorf("password_file: %w", err)
	}
	return password, nil
}
