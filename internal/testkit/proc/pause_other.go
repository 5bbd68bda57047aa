//go:build !unix

package proc

import "errors"

// Pause needs Unix signals.
func (*Process) Pause() error { return errors.ErrUnsupported }

// Resume needs Unix signals.
func (*Process) Resume() error { return errors.ErrUnsupported }
