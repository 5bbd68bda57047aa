// Package sqlcmd is the command `firn sql`.
package sqlcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/sqlfunc"
)

const (
	defaultNotice = 5 * time.Minute
	maxNotice     = 24 * time.Hour
)

// Command returns the command.
func Command() *cobra.Command {
	const names = "name one of: convert, forget, install, print, stop"
	cmd := &cobra.Command{
		Use:   "sql",
		Short: "Issue and read IDs inside a database",
		Args:  cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return flags.Usagef("unknown command; " + names)
			}
			return flags.Usagef(names)
		},
	}
	cmd.AddCommand(convertCommand(), forgetCommand(), installCommand(), printCommand(), stopCommand())
	for _, sub := range cmd.Commands() {
		sub.ValidArgsFunction = cobra.NoFileCompletions
	}
	return cmd
}

func printCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "print --dialect DIALECT",
		Short: "Print the migration that creates the functions",
		Long: `Print a script that creates Firn's functions. It needs no store and no database,
and is the same for production, CI and laptops.

In PostgreSQL, firn.next() then fails until firn sql install gives the database
its workers. In a test database, run SELECT firn.sandbox() instead. The gapless
numbers of firn.number() work at once, and so do the functions that read IDs.`,
		Example: `  firn sql print --dialect postgres --layout default > 0042_firn.sql
  firn sql print --dialect mysql --layout twitter`,
		Args: noArguments,
	}
	shared := flags.Add(cmd, flags.Layout)
	flags.Describe(cmd, flags.Layout,
		"your namespace's layout, as a preset's name or a spec; firn layout show prints it")
	var dialect sqldb.Dialect
	cmd.Flags().Var(flags.Value(&dialect, "DIALECT", parseDialect), dialectFlag, "postgres, mysql or mariadb")
	flags.Complete(cmd, dialectFlag, "postgres", "mysql", "mariadb")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := flags.ApplyEnv(cmd); err != nil {
			return err
		}
		if dialect == 0 {
			return flags.Usagef("give --dialect postgres or --dialect mysql")
		}
		// A guess would misdate the IDs of a namespace that has another.
		if cmd.Flags().Lookup(flags.Layout).Value.String() == "" {
			return flags.Usagef("give your namespace's layout, which `firn layout show` prints, " +
				"or else --layout default")
		}
		l, err := layout.Parse(shared.Layout().String())
		if err != nil {
			return err
		}
		script, err := sqlfunc.Migration(dialect, l)
		if err != nil {
			return err
		}
		_, err = io.WriteString(cmd.OutOrStdout(), script)
		return err
	}
	return cmd
}

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Give a database its functions, and firn.next() its workers",
		Long: `Reserve a pool of workers for a PostgreSQL database, and install firn.next() and
the functions that read IDs. It needs no extension and no superuser. Each start
of the server draws another worker of the pool, so a clone of its disk does not
repeat its IDs. MySQL and MariaDB get only the functions that read.

Run it again after a stop, a restore or an upgrade of PostgreSQL or Firn. Give a
clone that is to stay in use a new --name, and with it a pool of its own.`,
		Example: "  firn sql install --store etcd://etcd-0 --database postgres://app@db/shop",
		Args:    noArguments,
	}
	open := addDatabase(cmd)
	var opt sqlfunc.Options
	cmd.Flags().Var(flags.Value(&opt.Label, "NAME", sqlfunc.CheckLabel), nameFlag,
		"what the namespace calls the database; a new one takes new workers (default: the installed one, "+
			"else the database's name)")
	cmd.Flags().Var(flags.Value(&opt.Workers, "N", flags.Number(2, sqlfunc.MaxWorkers)), workersFlag,
		"the size of the pool (default: the installed one, else 16, or fewer in a small layout)")
	cmd.Flags().BoolVar(&opt.ReadOnly, readOnlyFlag, false,
		"install only the functions that read IDs, and reserve no workers")
	flags.Complete(cmd, nameFlag)
	flags.Complete(cmd, workersFlag)
	runOnNamespace(cmd, func(ctx context.Context, target admin.Target, _ []string) error {
		db, err := open()
		if err != nil {
			return err
		}
		defer db.Close()
		if db.Dialect == sqldb.MySQL || opt.ReadOnly {
			if err := flags.Refuse(cmd, "on a database that only reads IDs", workersFlag); err != nil {
				return err
			}
		}
		result, err := sqlfunc.Install(ctx, target, db, opt)
		if err != nil {
			return err
		}
		return report(cmd, target.Namespace, result)
	})
	return cmd
}

func report(cmd *cobra.Command, namespace string, r sqlfunc.Result) error {
	note := func(format string, args ...any) { fmt.Fprintf(cmd.ErrOrStderr(), "firn: "+format+"\n", args...) }
	if r.Replaced != "" {
		note("this database no longer uses the reservation %q. If it began as a clone or a copy, the original "+
			"still does. Only if it is the original, and no clone is in use, run: firn sql forget %[1]s", r.Replaced)
	}
	for _, name := range r.GivenBack {
		note("gave back the workers of %q, since this copy has taken that database's place", name)
	}
	for _, name := range r.Alike {
		note("%q has workers too. Only if that database is gone, run: firn sql forget %[1]s", name)
	}
	text := fmt.Sprintf("Installed firn.next() with the workers %v of namespace %q, reserved as %q.", r.Workers,
		namespace, r.Name)
	if r.Reader {
		text = fmt.Sprintf("Installed the functions that read the IDs of namespace %q, "+
			"which knows this database as %q.", namespace, r.Name)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Give firn.next() a stop time",
		Long: `Make firn.next() fail after a time, and record that in the namespace. Until then
the namespace cannot be retired, nor its layout or floor changed, since the
function would not notice. firn sql install takes a stop away.

For a change of layout or floor, firn layout set --database does all of this.`,
		Example: "  firn sql stop --store etcd://etcd-0 --database postgres://app@db/shop --in 10m",
		Args:    noArguments,
	}
	open, notice := addDatabase(cmd), defaultNotice
	cmd.Flags().Var(flags.Value(&notice, "DURATION", parseNotice), "in",
		"how long the function goes on, or 0s (default: 5m)")
	flags.Complete(cmd, "in")
	runOnNamespace(cmd, func(ctx context.Context, target admin.Target, _ []string) error {
		db, err := open()
		if err != nil {
			return err
		}
		defer db.Close()
		if db.Dialect != sqldb.Postgres {
			return flags.Usagef("only PostgreSQL has a function to stop; " +
				"name this database to `firn layout set` with --database")
		}
		r, err := sqlfunc.Stop(ctx, target, db.DB, notice)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(),
			"firn.next() of %q fails after %v, unless `firn sql install` is run again.\n", r.For, r.Stop)
		return err
	})
	return cmd
}

func parseNotice(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || d < 0 || d > maxNotice {
		return 0, errors.New("want a duration with a unit, such as 10m, from 0s to 24h")
	}
	return d, nil
}

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget NAME",
		Short: "Take a database that is gone out of the namespace",
		Long: `Give back the workers of a database that is gone, or take one that only read IDs
off the namespace's list. firn doctor lists the names.

Firn cannot check that it is gone. If the database, a standby or a clone of its
disk still calls firn.next() on those workers, generators will repeat its IDs.`,
		Example: "  firn sql forget --store etcd://etcd-0 staging@5d41402abc4b-16384-2a76b9",
		Args:    oneArgument("database, as `firn doctor` lists it"),
	}
	runOnNamespace(cmd, func(ctx context.Context, target admin.Target, args []string) error {
		if err := sqlfunc.Forget(ctx, target, args[0]); err != nil {
			return err
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "Namespace %q has forgotten %q.\n", target.Namespace, args[0])
		return err
	})
	return cmd
}
