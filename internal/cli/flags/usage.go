package flags

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usage marks err as a wrong call, which exits with status 2. It keeps nil.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// Usagef formats an error and marks it as a wrong call.
func Usagef(format string, args ...any) error {
	return Usage(fmt.Errorf(format, args...))
}

// IsUsage reports whether err is a wrong call.
func IsUsage(err error) bool {
	return errors.As(err, new(usageError))
}

// Refuse returns a usage error if one of the named flags was typed, since it
// would have no effect. Variables are ambient, so they are never refused. The
// reason completes "--flag has no effect ...".
func Refuse(cmd *cobra.Command, reason string, names ...string) error {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return Usagef("--%s has no effect %s", name, reason)
		}
	}
	return nil
}
