package flags

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// serviceLink matches the variables that Kubernetes sets for each Service.
var serviceLink = regexp.MustCompile(`_PORT(_|$)|_SERVICE_`)

// Typos returns a warning for each variable that is set and is nearly one of
// root's, or of the others that are named.
func Typos(root *cobra.Command, others ...string) (warnings []string) {
	known := append(variables(root), others...)
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		// Where the system ignores case, another spelling is the variable itself.
		upper := strings.ToUpper(name)
		if value == "" || serviceLink.MatchString(name) || slices.Contains(known, upper) && os.Getenv(upper) == value {
			continue
		}
		upper = strings.TrimSuffix(strings.TrimSuffix(upper, "_URL"), "_ADDR")
		best, least := "", 3
		for _, candidate := range known {
			if d := distance(upper, candidate); d < least && d <= len(candidate)/5 {
				best, least = candidate, d
			}
		}
		if best != "" {
			warnings = append(warnings, fmt.Sprintf("the variable %s has no effect; did you mean %s?", name, best))
		}
	}
	return warnings
}

func variables(cmd *cobra.Command) (names []string) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if name := Variable(f); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	})
	for _, sub := range cmd.Commands() {
		names = append(names, variables(sub)...)
	}
	return names
}

// distance counts the slips of the keyboard from a to b, up to 3.
func distance(a, b string) int {
	for slips := range 3 {
		if within(a, b, slips) {
			return slips
		}
	}
	return 3
}

func within(a, b string, slips int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || slips == 0 {
		return len(a)+len(b) <= slips
	}
	slips--
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return within(a[1:], b, slips) || within(a, b[1:], slips) || within(a[1:], b[1:], slips) || swapped && within(a[2:], b[2:], slips)
}
