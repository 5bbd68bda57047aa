package sqldb

import (
	"context"
	"database/sql"
	"log/slog"
	"strings"
)

// Warn logs each setting under which the server can lose a write to t that it
// has acknowledged.
func (d Dialect) Warn(ctx context.Context, db *sql.DB, t Table, log *slog.Logger, server string) error {
	find := postgresRisks
	if d == MySQL {
		find = mysqlRisks
	}
	risks, err := find(ctx, db, t)
	if Denied(err) {
		log.WarnContext(ctx, "cannot check whether the database keeps acknowledged writes", "server", server, "err", err)
		return nil
	}
	for _, risk := range risks {
		log.WarnContext(ctx, "the database can lose acknowledged writes, and IDs could then repeat", "server", server, "cause", risk)
	}
	return err
}

func postgresRisks(ctx context.Context, db *sql.DB, t Table) ([]string, error) {
	var noFsync, unlogged, asynchronous bool
	err := db.QueryRowContext(ctx, `SELECT current_setting('fsync') = 'off',
		EXISTS (SELECT FROM pg_class WHERE oid = to_regclass($1) AND relpersistence <> 'p'),
		current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication)`,
		Postgres.Quote(t)).Scan(&noFsync, &unlogged, &asynchronous)
	var risks []string
	if noFsync {
		risks = append(risks, "fsync is off; turn it on")
	}
	if unlogged {
		risks = append(risks, "table "+t.String()+" is unlogged; run ALTER TABLE "+t.String()+" SET LOGGED")
	}
	if asynchronous {
		risks = append(risks, "all replication is asynchronous; set synchronous_standby_names if a standby may be promoted")
	}
	return risks, err
}

func mysqlRisks(ctx context.Context, db *sql.DB, t Table) ([]string, error) {
	vars, err := mysqlVariables(ctx, db)
	if err != nil {
		return nil, err
	}
	var risks []string
	if v := vars["innodb_flush_log_at_trx_commit"]; v == "0" || v == "2" {
		risks = append(risks, "innodb_flush_log_at_trx_commit is "+v+"; set it to 1")
	}
	if v := vars["sync_binlog"]; vars["log_bin"] == "ON" && v != "1" {
		risks = append(risks, "sync_binlog is "+v+"; set it to 1")
	}
	if vars["wsrep_on"] == "ON" && vars["wsrep_sync_wait"] == "0" {
		risks = append(risks, "wsrep_sync_wait is 0, so a read can miss a write made on another Galera node; set it to 3")
	}
	var engine sql.NullString
	err = db.QueryRowContext(ctx, `SELECT MAX(engine) FROM information_schema.tables
		WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?`, t.Schema, t.Name).Scan(&engine)
	if engine.Valid && !strings.EqualFold(engine.String, "InnoDB") {
		risks = append(risks, "table "+t.String()+" uses "+engine.String+"; run ALTER TABLE "+t.String()+" ENGINE=InnoDB")
	}
	return risks, err
}

func mysqlVariables(ctx context.Context, db *sql.DB) (map[string]string, error) {
	rows, err := db.QueryContext(ctx, `SHOW VARIABLES WHERE Variable_name IN
		('innodb_flush_log_at_trx_commit', 'log_bin', 'sync_binlog', 'wsrep_on', 'wsrep_sync_wait')`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	vars := map[string]string{}
	for rows.Next() {
		var name, value string
		if err := rows.Scan(&name, &value); err != nil {
			return nil, err
		}
		vars[name] = value
	}
	return vars, rows.Err()
}
