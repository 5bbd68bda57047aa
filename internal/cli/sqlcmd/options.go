package sqlcmd

import (
	"context"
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
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/internal/sqlfunc"
)

const (
	databaseFlag = "database"
	dialectFlag  = "dialect"
	nameFlag     = "name"
	workersFlag  = "workers"
	readOnlyFlag = "read-only"

	timeout = 2 * time.Minute
)

// addDatabase gives cmd the flag --database, and returns a function that opens what it names.
func addDatabase(cmd *cobra.Command) func() (sqlfunc.Database, error) {
	var url string
	cmd.Flags().Var(flags.Value(&url, "URL", flags.Text), databaseFlag,
		"postgres:// or mysql://, written as for a store")
	flags.BindEnv(cmd, databaseFlag)
	flags.Complete(cmd, databaseFlag)
	return func() (sqlfunc.Database, error) { return openDatabase(url) }
}

// Databases is a flag --database that may be given more than once.
type Databases struct{ urls []string }

// AddDatabases gives the flag to a command outside `firn sql`.
func AddDatabases(cmd *cobra.Command, usage string) *Databases {
	d := new(Databases)
	cmd.Flags().StringArrayVar(&d.urls, databaseFlag, nil, usage)
	flags.Complete(cmd, databaseFlag)
	return d
}

// Open does not connect. Call closeAll even after an error.
func (d *Databases) Open() (all []sqlfunc.Database, closeAll func(), err error) {
	closeAll = func() {
		for _, db := range all {
			db.Close()
		}
	}
	for _, url := range d.urls {
		db, err := openDatabase(url)
		if err != nil {
			return all, closeAll, err
		}
		all = append(all, db)
	}
	return all, closeAll, nil
}

// openDatabase checks a URL. It does not connect.
func openDatabase(url string) (sqlfunc.Database, error) {
	scheme, _, _ := strings.Cut(url, ":")
	dialect, err := parseDialect(scheme)
	if err != nil {
		return sqlfunc.Database{}, flags.Usagef("give --database a URL that starts with postgres:// or mysql://")
	}
	open := pgurl.Open
	if dialect == sqldb.MySQL {
		open = myurl.Open
	}
	pool, err := open(url)
	if err != nil {
		return sqlfunc.Database{}, flags.Usagef("--database: %w", err)
	}
	return sqlfunc.Database{DB: pool.DB, Dialect: dialect}, nil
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

func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return flags.Usagef("there are no arguments; name the database with --database")
	}
	return nil
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return flags.Usagef("name one %s", what)
		}
		return nil
	}
}

// runOnNamespace gives cmd the flags of a namespace, and has it do a job there.
func runOnNamespace(cmd *cobra.Command, job func(ctx context.Context, target admin.Target, args []string) error) {
	shared := flags.Add(cmd, flags.Store, flags.Namespace)
	flags.Describe(cmd, flags.Store, "the store that the namespace's generators share; local: is this user's own")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.ApplyEnv(cmd); err != nil {
			return err
		}
		if !shared.StoreNamed() {
			return flags.Usagef("name the store that the namespace's generators share with --store; " +
				"--store local: is this user's own")
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
		st, err := shared.OpenStore(ctx, logger)
		if err != nil {
			return err
		}
		defer st.Close()
		err = job(ctx, admin.Target{Host: host.NewSystem(), Store: st, Namespace: shared.Namespace(), Logger: logger},
			args)
		switch {
		case errors.Is(err, errs.ErrNoNamespace):
			return firstuse.Refusal(ctx, replica.Sides(st), shared.Namespace())
		case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
			return fmt.Errorf("gave up after %v: %w", timeout, err)
		}
		return err
	}
}
