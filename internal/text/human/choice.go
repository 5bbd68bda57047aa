package human

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Choice is a setting whose values count from zero and have names.
type Choice[T ~int] struct {
	What  string
	Names []string
}

// Name returns a value's name, or its type and number if it has none.
func (c Choice[T]) Name(value T) string {
	if value < 0 || int(value) >= len(c.Names) {
		return fmt.Sprintf("%s(%d)", reflect.TypeFor[T]().Name(), int(value))
	}
	return c.Names[value]
}

// Parse reads a name, in either case.
func (c Choice[T]) Parse(value *T, text []byte) error {
	at, last := slices.Index(c.Names, strings.ToLower(Trim(string(text)))), len(c.Names)-1
	if at < 0 {
		return fmt.Errorf("unknown %s %.40q: use %s or %s",
			c.What, text, strings.Join(c.Names[:last], ", "), c.Names[last])
	}
	*value = T(at)
	return nil
}
