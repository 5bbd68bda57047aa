package need

import (
	"os"
	"testing"
)

// longVariable is the switch for the long suites. It does not begin with FIRN_, because
// the command warns of such a variable if it is none of its settings.
const longVariable = "LONG_TESTS"

// longWanted is read at start, because some tests clear their environment.
var longWanted = os.Getenv(longVariable) == "1"

// Long skips a test that takes long, or whose server does, unless the long suites were asked for.
// As with [Missing], it fails the test in CI. A benchmark has been asked for by name, so it always runs.
func Long(tb testing.TB) {
	tb.Helper()
	if _, benchmark := tb.(*testing.B); benchmark || longWanted {
		return
	}
	skipOutsideCI(tb, "this is a long test: set "+longVariable+"=1")
}
