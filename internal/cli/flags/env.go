package flags

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/firnid/firn/internal/text/human"
)

const envAnnotation = "firn_variable"

// BindEnv lets each named flag of cmd also be set by a variable: --worker-range
// by FIRN_WORKER_RANGE. [ApplyEnv] reads the variables.
func BindEnv(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		BindVariable(cmd, name, "FIRN_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	}
}

// BindVariable is [BindEnv] for a variable that is not named after its flag.
func BindVariable(cmd *cobra.Command, name, variable string) {
	f := cmd.Flags().Lookup(name)
	if f.Annotations == nil {
		f.Annotations = map[string][]string{}
	}
	f.Annotations[envAnnotation] = []string{variable}
	f.Usage += " [$" + variable + "]"
}

// Variable returns the name of the variable that is bound to f, or "".
func Variable(f *pflag.Flag) string {
	if names := f.Annotations[envAnnotation]; len(names) > 0 {
		return names[0]
	}
	return ""
}

// ApplyEnv gives each bound flag that was not typed the value of its variable,
// unless that is empty. The flag's Changed stays false.
func ApplyEnv(cmd *cobra.Command) error {
	var err error
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		value := human.Trim(os.Getenv(Variable(f)))
		if err != nil || f.Changed || value == "" {
			return
		}
		if cause := f.Value.Set(value); cause != nil {
			err = Usagef("%s: %w", Variable(f), cause)
		}
	})
	return err
}
