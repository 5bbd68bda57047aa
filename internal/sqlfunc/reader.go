package sqlfunc

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/record"
)

// installReader gives a PostgreSQL database the functions that read IDs, and no workers.
func installReader(ctx context.Context, target admin.Target, db *sql.DB, s site, opt Options) (Result, error) {
	name := s.Reader
	if name == "" || !s.atHome() || opt.Label != "" && opt.Label != parseName(name).label {
		name = s.newName(opt.Label)
	}
	view, err := target.SetReader(ctx, name, true)
	if err != nil {
		return Result{}, err
	}
	if err := s.apply(ctx, db, view.Settings, newScript(view.Settings), state{Reader: name}); err != nil {
		return Result{}, err
	}
	return Result{Name: name, Reader: true}, retire(ctx, db, false)
}

func installMySQL(ctx context.Context, target admin.Target, db *sql.DB, set record.Settings,
	opt Options) (Result, error) {
	if err := runMySQL(ctx, db, "mysql schema", nil); err != nil {
		return Result{}, err
	}
	s, err := surveyMySQL(ctx, db)
	if err != nil {
		return Result{}, err
	}
	if s.Namespace != "" && s.Namespace != set.Identity {
		return Result{}, errors.New("the table firn_eras has the eras of another namespace; " +
			"check --store and --namespace, or drop that table")
	}
	if s.Reader == "" || opt.Label != "" && opt.Label != parseName(s.Reader).label {
		s.Reader = cmp.Or(opt.Label, unplain.ReplaceAllString(s.database, "_")) + "@" + digest(rand.Text())
		if _, err := db.ExecContext(ctx, `REPLACE INTO firn_reader VALUES (1, ?)`, s.Reader); err != nil {
			return Result{}, err
		}
	}
	view, err := target.SetReader(ctx, s.Reader, true)
	if err != nil {
		return Result{}, err
	}
	return Result{Name: s.Reader, Reader: true}, runMySQL(ctx, db, "mysql eras", newScript(view.Settings))
}

// surveyMySQL fills in what a MySQL database with Firn's tables has of a site.
func surveyMySQL(ctx context.Context, db *sql.DB) (s site, err error) {
	const query = `SELECT DATABASE(), COALESCE(MAX(namespace), ''), GREATEST(COALESCE(MAX(above), 0), 0),
		COALESCE((SELECT name FROM firn_reader), '') FROM firn_eras`
	err = db.QueryRowContext(ctx, query).Scan(&s.database, &s.Namespace, &s.EraAbove, &s.Reader)
	if err != nil {
		return s, fmt.Errorf("reading Firn's tables, which `firn sql install` creates: %w", err)
	}
	return s, nil
}

// runMySQL runs one of the templates, a statement at a time. Those that change rows commit together.
func runMySQL(ctx context.Context, db *sql.DB, name string, data any) error {
	text, err := render(name, data)
	if err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It follows a commit, or an error that says more.
	for _, statement := range splitMySQL(text) {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("installing the functions: %w", err)
		}
	}
	return tx.Commit()
}

// splitMySQL cuts a script into statements, as the mysql client does.
func splitMySQL(script string) []string {
	before, rest, _ := strings.Cut(script, "DELIMITER //\n")
	routines, after, _ := strings.Cut(rest, "DELIMITER ;\n")
	statements := slices.Concat(strings.Split(before, ";\n"), strings.Split(routines, ";\n//\n"),
		strings.Split(after, ";\n"))
	return slices.DeleteFunc(statements, func(s string) bool { return strings.TrimSpace(s) == "" })
}
