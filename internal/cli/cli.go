// Package cli is the firn command.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/version"
)

// Options are what a test may replace. The released command passes none.
type Options struct {
	// Now replaces the wall clock of the generators in gen and serve.
	Now func() time.Time
	// The streams default to the process's own.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// exitStatus ends the command without a further message.
type exitStatus int

const (
	exitFailed exitStatus = 1
	exitUsage  exitStatus = 2
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// app is what the commands share.
type app struct {
	now     func() time.Time
	stdin   io.Reader
	stdout  io.Writer
	console *console
}

// Main runs the command and returns its exit status.
func Main(args []string, opts Options) int {
	a := newApp(opts)
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args

	// Whatever cobra refuses before a command starts is a wrong call.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		// Most commands take no URL as an argument, and would quote one with its password.
		// With --scan one may be, and only the IDs in it are shown.
		scanning, _ := cmd.Flags().GetBool(scanFlag)
		takesURL := scanning || cmd.Use == dropUse || cmd.Name() == cobra.ShellCompRequestCmd
		for _, arg := range args {
			if strings.Contains(arg, "://") && !takesURL {
				return fmt.Errorf("unexpected argument %s; a store is named with --store", quoteArg(arg))
			}
		}
		started = true
		if cmd.Name() != cobra.ShellCompRequestCmd {
			for _, warning := range flags.Typos(root, keysVariable, "FIRN_TOKEN") {
				a.console.say(warning)
			}
		}
		return flags.ApplyEnv(cmd)
	}
	cmd, err := root.ExecuteC()
	a.console.clearProgress()

	var status exitStatus
	switch {
	case err == nil, errors.As(err, &status):
		return int(status)
	case !started || flags.IsUsage(err):
		a.console.say(fmt.Sprintf("%v\nRun '%s --help' for usage.", err, cmd.CommandPath()))
		return int(exitUsage)
	}
	a.console.say(err.Error())
	return int(exitFailed)
}

func newApp(opts Options) *app {
	return &app{
		now:     opts.Now,
		stdin:   cmp.Or[io.Reader](opts.Stdin, os.Stdin),
		stdout:  cmp.Or[io.Writer](opts.Stdout, os.Stdout),
		console: newConsole(cmp.Or[io.Writer](opts.Stderr, os.Stderr)),
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := group("firn", "Make, inspect and serve unique IDs")
	a.addCommands(root)
	root.Long = `Firn makes IDs that never repeat: 64-bit integers that sort by time, order
numbers, UUIDs and ULIDs. It also decodes and checks the IDs that you have.

It records what is taken in a store, such as your database. IDs are unique
within one namespace of that store.

The exit status is 0 on success, 1 on failure, and 2 for a wrong call.`
	root.Example = `  firn gen -n 5
  firn gen -n 1000 --store etcd://127.0.0.1:2379
  firn decode --layout twitter 1541815603606036480
  firn check --column id orders.csv`
	root.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	root.Version = version.String()
	root.SetVersionTemplate("firn {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlagError)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.console.w)

	// Cobra's own commands answer a wrong call with help and status 0.
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			requireSubcommand(cmd)
		case "help":
			cmd.Args = knownTopic
		}
	}
	return root
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  firn version",
		Args: arguments(0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(a.stdout, "firn", version.String())
			return err
		},
	}
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(commands...)
	requireSubcommand(cmd)
	return cmd
}

func requireSubcommand(cmd *cobra.Command) {
	cmd.SuggestionsMinimumDistance = 2
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("unknown command %s; did you mean %s?", quoteArg(args[0]), strings.Join(near, " or "))
		}
		return fmt.Errorf("unknown command %s", quoteArg(args[0]))
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var names []string
		for _, sub := range cmd.Commands() {
			names = append(names, sub.Name())
		}
		return flags.Usagef("name one of: %s", strings.Join(names, ", "))
	}
}

func knownTopic(cmd *cobra.Command, args []string) error {
	if _, rest, err := cmd.Root().Find(args); err != nil || len(rest) > 0 {
		return fmt.Errorf("unknown command %s", quoteArg(strings.Join(args, " ")))
	}
	return nil
}

// arguments accepts the required arguments, named for the message, and up to
// optional more.
func arguments(optional int, required ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch most := len(required) + optional; {
		case len(args) < len(required):
			return fmt.Errorf("%s is missing", required[len(args)])
		case len(args) > most:
			return fmt.Errorf("unexpected argument %s", quoteArg(args[most]))
		}
		return nil
	}
}

// quoteArg quotes a stray argument, which may be a store's URL that lost its flag.
func quoteArg(arg string) string {
	if scheme, _, ok := strings.Cut(arg, "://"); ok {
		arg = scheme + "://..."
	}
	return fmt.Sprintf("%.60q", arg)
}

// explainFlagError rewords pflag's errors, which would echo a URL's password.
func explainFlagError(cmd *cobra.Command, err error) error {
	// A flag is unknown if the command before it is.
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return cmp.Or(cmd.ValidateArgs(args), err)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		typed, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "=")
		return fmt.Errorf("unknown flag %s", quoteArg("-"+typed))
	}
	if _, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return errors.New("a flag is malformed: write --name VALUE or --name=VALUE")
	}
	return err
}
