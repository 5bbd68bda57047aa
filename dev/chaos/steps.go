package main

import (
	"context"
	"time"

	"github.com/firnid/firn/internal/core/host"
)

// failure is what check panics with.
type failure struct{ error }

// check ends the enclosing [attempt] if err is not nil, as a test's Fatal
// would. It lets a drill read as the list of its steps.
func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// attempt returns the error of the first check in steps that fails.
func attempt(steps func()) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case failure:
			err = p.error
		default:
			panic(p)
		}
	}()
	steps()
	return nil
}

// patience bounds every wait for something that must happen.
const patience = 2 * time.Minute

// await polls until try succeeds, and otherwise returns its last error.
func await(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		once, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := try(once)
		cancel()
		if err == nil || !host.Sleep(ctx, 20*time.Millisecond) {
			return err
		}
	}
}
