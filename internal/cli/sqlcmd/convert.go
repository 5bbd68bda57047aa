package sqlcmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/sqlfunc"
)

func convertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert TABLE",
		Short: "Move a table's serial or identity key to firn.next()",
		Long: `Make firn.next() the default of a table's serial, bigserial or identity column,
and drop its sequence. Rows keep their keys. It needs no store.

It checks that new IDs are above the old keys, and that the key and every foreign
key to it are bigint. It widens those of small tables itself. It waits for a lock
for half a second at a time, so a long transaction does not stall the others.`,
		Example: `  firn sql convert orders --database postgres://app@db/shop --dry-run
  firn sql convert billing.payments --database postgres://app@db/shop`,
		Args: oneArgument("table"),
	}
	open := addDatabase(cmd)
	var column string
	cmd.Flags().Var(flags.Value(&column, "NAME", flags.Text), "column",
		"the column, if it is not the table's one serial key")
	flags.Complete(cmd, "column")
	dryRun := cmd.Flags().Bool("dry-run", false, "check everything and print the SQL, but change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.ApplyEnv(cmd); err != nil {
			return err
		}
		db, err := open()
		if err != nil {
			return err
		}
		defer db.Close()
		if db.Dialect != sqldb.Postgres {
			return flags.Usagef("only PostgreSQL has firn.next()")
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		c, err := sqlfunc.PlanConversion(ctx, db.DB, args[0], column)
		if err != nil {
			return err
		}
		text := fmt.Sprintf("%s now takes its values from firn.next().", c.Key)
		switch {
		case len(c.Statements) == 0:
			text = fmt.Sprintf("-- %s takes its values from firn.next() already.", c.Key)
		case *dryRun:
			text = "BEGIN;\n" + strings.Join(c.Statements, ";\n") + ";\nCOMMIT;"
		default:
			if err := c.Run(ctx, db.DB); err != nil {
				return err
			}
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}
