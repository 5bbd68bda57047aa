// Package sqlcmd is the command `firn sql`.
package sqlcmd

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/sqlfunc"
)

const (
	defaultNotice = 5 * time.Minute
	maxNotice     = 24 * time.Hour
)

// Command returns the command.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sql",
		Short: "Issue and read IDs inside a database",
		Args:  cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return flags.Usagef("unknown command; name one of: install, print, stop")
			}
			return flags.Usagef("name one of: install, print, stop")
		},
	}
	cmd.AddCommand(installCommand(), printCommand(), stopCommand())
	return cmd
}

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install firn.next() and the functions that read IDs",
		Long: `Reserve a worker for a PostgreSQL database, and install firn.next(), firn.time(),
firn.worker(), firn.sequence() and firn.lowest(). It needs no extension and no
superuser. MySQL and MariaDB get firn_time() and the other functions that read.

Run it again after a change of layout, a stop, a restore or an upgrade. A copy of
the server's disk looks like the original: give it a new --name before it is used.`,
		Example: "  firn sql install --store etcd://etcd-0 --database postgres://app@db/shop",
	}
	o := addOptions(cmd)
	o.addName(cmd)
	o.run(cmd, func(ctx context.Context, target admin.Target, db *sql.DB) error {
		plan, err := sqlfunc.Install(ctx, target, db, o.dialect, o.name)
		if err != nil {
			return err
		}
		if plan.Name == "" {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Installed firn_time(), firn_worker(), firn_sequence() and firn_lowest().")
			return err
		}
		noteOthers(cmd, plan)
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Installed firn.next() with worker %d of namespace %q, reserved as %q.\n", plan.Worker, target.Namespace, plan.Name)
		return err
	})
	return cmd
}

func printCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "print",
		Short: "Print what install would run, as a migration",
		Long: `Reserve a worker for the database, and print the script that install would run.
It only reads the database. In any other database, or if the server restarts
first, the script warns and gives no worker: run install there.

With --dialect instead, print only the functions that read IDs, for any database.`,
		Example: `  firn sql print --store etcd://etcd-0 --database postgres://app@db/shop > 0042_firn.sql
  firn sql print --store etcd://etcd-0 --dialect mysql`,
	}
	o := addOptions(cmd)
	o.addName(cmd)
	cmd.Flags().Var(flags.Value(&o.dialect, "DIALECT", parseDialect), dialectFlag, "postgres or mysql: only the functions that read IDs, with no --database")
	flags.Complete(cmd, dialectFlag, "postgres", "mysql")
	o.run(cmd, func(ctx context.Context, target admin.Target, db *sql.DB) (err error) {
		var plan sqlfunc.Plan
		if db == nil || o.dialect == sqldb.MySQL {
			plan, err = sqlfunc.Readers(ctx, target, o.dialect)
		} else if plan, err = sqlfunc.Prepare(ctx, target, db, o.name); err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "firn: worker %d is reserved as %q; the script gives it to this database only\n", plan.Worker, plan.Name)
			noteOthers(cmd, plan)
		}
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), plan.SQL)
		}
		return err
	})
	return cmd
}

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Give firn.next() a stop time, so that the layout can change",
		Long: `Make firn.next() fail after a time, and record that in the namespace. Until then
a change of layout or floor is refused, since the function would not notice it.

A live change cuts over no earlier than that time. Run install while the change
waits for its cut-over, and no insert fails. Install also takes a stop away.`,
		Example: "  firn sql stop --store etcd://etcd-0 --database postgres://app@db/shop --in 10m",
	}
	o, notice := addOptions(cmd), defaultNotice
	cmd.Flags().Var(flags.Value(&notice, "DURATION", parseNotice), "in", "how long the function goes on, or 0s (default: 5m)")
	flags.Complete(cmd, "in")
	o.run(cmd, func(ctx context.Context, target admin.Target, db *sql.DB) error {
		if o.dialect != sqldb.Postgres {
			return flags.Usagef("only PostgreSQL has a function to stop; after a change of layout, run `firn sql install` on this database again")
		}
		r, err := sqlfunc.Stop(ctx, target, db, notice)
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "firn.next() of %q fails after %v, unless `firn sql install` is run again.\n", r.For, r.Stop)
		}
		return err
	})
	return cmd
}

func noteOthers(cmd *cobra.Command, plan sqlfunc.Plan) {
	if plan.Replaces != "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "firn: this replaces the reservation %q here; if no other database has that, give it back with `firn workers unreserve`\n", plan.Replaces)
	}
	for _, name := range plan.Alike {
		fmt.Fprintf(cmd.ErrOrStderr(), "firn: %q is reserved too, for this database or one from the same disk image; if none uses it, give it back with `firn workers unreserve`\n", name)
	}
}

func parseNotice(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || d < 0 || d > maxNotice {
		return 0, errors.New("want a duration with a unit, such as 10m, from 0s to 24h")
	}
	return d, nil
}
