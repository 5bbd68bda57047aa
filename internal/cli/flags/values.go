package flags

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/firnid/firn/internal/text/human"
)

// Value returns a flag value that stores in dst what parse makes of the text,
// without the spaces around it. The help shows placeholder after the flag.
func Value[T any](dst *T, placeholder string, parse func(string) (T, error)) pflag.Value {
	return &value[T]{dst: dst, placeholder: placeholder, parse: parse}
}

type value[T any] struct {
	dst         *T
	placeholder string
	parse       func(string) (T, error)
	text        string
}

func (v *value[T]) String() string { return v.text }
func (v *value[T]) Type() string   { return v.placeholder }

func (v *value[T]) Set(text string) error {
	text = human.Trim(text)
	// An unset shell variable must not quietly select a default.
	if text == "" {
		return errors.New("the value is empty")
	}
	parsed, err := v.parse(text)
	if err != nil {
		return err
	}
	if v.text != "" && v.text != text {
		return errors.New("the flag was already given with another value")
	}
	*v.dst, v.text = parsed, text
	return nil
}

// Text is the parser of a flag that takes any text.
func Text(s string) (string, error) { return s, nil }

// Number returns a parser of decimal whole numbers from low to high. Unlike
// pflag's, it does not read 010 as eight.
func Number[T int | int64](low, high T) func(string) (T, error) {
	return func(s string) (T, error) {
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil || n < int64(low) || n > int64(high) {
			return 0, fmt.Errorf("want a whole number from %d to %d", low, high)
		}
		return T(n), nil
	}
}

// duration returns a parser of durations from low to high, which is whole hours.
func duration(low, high time.Duration) func(string) (time.Duration, error) {
	return func(s string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ToLower(s))
		if err != nil || d < low || d > high {
			return 0, fmt.Errorf("want a duration with a unit, such as 30s or 1m30s, from %v to %dh", low, high/time.Hour)
		}
		return d, nil
	}
}
