package sqlcmd

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/backend/sqldb/myurl"
	"github.com/firnid/firn/internal/backend/sqldb/pgurl"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/firstuse"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/sqlfunc"
)

const (
	databaseFlag = "database"
	dialectFlag  = "dialect"
	nameFlag     = "name"

	timeout = 2 * time.Minute
)

// options are the flags that the subcommands share.
type options struct {
	shared    *flags.Shared
	url, name string
	dialect   sqldb.Dialect
}

func addOptions(cmd *cobra.Command) *options {
	o := &options{shared: flags.Add(cmd, flags.Store, flags.Namespace)}
	flags.Describe(cmd, flags.Store, "the store that the namespace's generators share; local: is this user's own")
	cmd.Flags().Var(flags.Value(&o.url, "URL", flags.Text), databaseFlag, "postgres:// or mysql://, written as for a store")
	flags.BindEnv(cmd, databaseFlag)
	flags.Complete(cmd, databaseFlag)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return flags.Usagef("there are no arguments; name the database with --database")
		}
		return nil
	}
	return o
}

func (o *options) addName(cmd *cobra.Command) {
	cmd.Flags().Var(flags.Value(&o.name, "NAME", sqlfunc.CheckLabel), nameFlag, "the start of the reservation's name; a new one takes a new worker (default: the installed one, else the database's name)")
	flags.Complete(cmd, nameFlag)
}

func parseDialect(text string) (sqldb.Dialect, error) {
	switch strings.ToLower(text) {
	case "postgres", "postgresql":
		return sqldb.Postgres, nil
	case "mysql", "mariadb":
		return sqldb.MySQL, nil
	}
	return 0, errors.New("want postgres or mysql")
}

// run has cmd do a job with the namespace and the database, which is nil with --dialect.
func (o *options) run(cmd *cobra.Command, job func(context.Context, admin.Target, *sql.DB) error) {
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := flags.ApplyEnv(cmd); err != nil {
			return err
		}
		if !o.shared.StoreNamed() {
			return flags.Usagef("name the store that the namespace's generators share with --store; --store local: is this user's own")
		}
		db, err := o.openDatabase(cmd)
		if err != nil {
			return err
		}
		if db != nil {
			defer db.Close()
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
		st, err := o.shared.OpenStore(ctx, logger)
		if err != nil {
			return err
		}
		defer st.Close()
		err = job(ctx, admin.Target{Host: host.NewSystem(), Store: st, Namespace: o.shared.Namespace(), Logger: logger}, db)
		switch {
		case errors.Is(err, errs.ErrNoNamespace):
			return firstuse.Refusal(ctx, namespace.Sides(st), o.shared.Namespace())
		case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
			return fmt.Errorf("gave up after %v: %w", timeout, err)
		}
		return err
	}
}

func (o *options) openDatabase(cmd *cobra.Command) (*sql.DB, error) {
	if o.dialect != 0 {
		return nil, flags.Refuse(cmd, "with --dialect", databaseFlag, nameFlag)
	}
	scheme, _, _ := strings.Cut(o.url, ":")
	var err error
	if o.dialect, err = parseDialect(scheme); err != nil {
		return nil, flags.Usagef("give --database a URL that starts with postgres:// or mysql://")
	}
	open := pgurl.Open
	if o.dialect == sqldb.MySQL {
		if err := flags.Refuse(cmd, "on MySQL, which gets no worker", nameFlag); err != nil {
			return nil, err
		}
		open = myurl.Open
	}
	pool, err := open(o.url)
	if err != nil {
		return nil, flags.Usagef("--database: %w", err)
	}
	return pool.DB, nil
}
