package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"log/slog"
	"strconv"
	"strings"

	"github.com/firnid/firn/store"
)

const lossWarning = "the database can lose acknowledged writes, and IDs could then repeat"

// Warn logs each setting under which the server can lose a write to the table
// that it has acknowledged.
func (s *Server) Warn(ctx context.Context, db *sql.DB, log *slog.Logger, name string) error {
	found, err := s.risks(ctx, db)
	for _, f := range found {
		if f.Kind == store.FindingUnknown {
			log.WarnContext(ctx, "cannot check whether the database keeps acknowledged writes", "server", name, "err", f.String())
		} else {
			log.WarnContext(ctx, lossWarning, "server", name, "cause", f.String())
		}
	}
	return err
}

type findings []store.Finding

func (f *findings) add(kind store.FindingKind, cause, remedy string) {
	*f = append(*f, store.Finding{Kind: kind, Cause: cause, Remedy: remedy})
}

func (f *findings) risk(cause, remedy string) { f.add(store.FindingDurability, cause, remedy) }

func (s *Server) risks(ctx context.Context, db *sql.DB) (found findings, err error) {
	switch product := s.lookAlike(); {
	case product != "":
		found.add(store.FindingUnknown, "the server is "+product+", on which Firn has not been tested",
			"make sure that it keeps every commit and that no read is stale, or use PostgreSQL, MySQL or MariaDB")
	case s.Dialect == Postgres:
		found, err = s.postgresRisks(ctx, db)
	default:
		found, err = s.mysqlRisks(ctx, db)
	}
	if Denied(err) {
		found.add(store.FindingUnknown, "this account may not read the server's settings ("+err.Error()+")", "check them against docs/stores.md")
		err = nil
	}
	return found, err
}

func (s *Server) postgresRisks(ctx context.Context, db *sql.DB) (found findings, err error) {
	var noFsync, unlogged, asynchronous bool
	err = db.QueryRowContext(ctx, `SELECT current_setting('fsync') = 'off',
		EXISTS (SELECT FROM pg_class WHERE oid = to_regclass($1) AND relpersistence <> 'p'),
		current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication)`,
		s.Quote(s.table)).Scan(&noFsync, &unlogged, &asynchronous)
	if noFsync {
		found.risk("fsync is off", "turn it on")
	}
	if unlogged {
		found.risk("table "+s.table.String()+" is unlogged", "run ALTER TABLE "+s.table.String()+" SET LOGGED")
	}
	if asynchronous {
		found.risk("all replication is asynchronous", "set synchronous_standby_names if a standby may be promoted")
	}
	return found, err
}

func (s *Server) mysqlRisks(ctx context.Context, db *sql.DB) (findings, error) {
	vars, err := mysqlVariables(ctx, db)
	if err != nil {
		return nil, err
	}
	found := vars.risks()
	var engine sql.NullString
	err = db.QueryRowContext(ctx, `SELECT MAX(engine) `+s.tableEntry()).Scan(&engine)
	if engine.Valid && !strings.EqualFold(engine.String, "InnoDB") {
		found.risk("table "+s.table.String()+" uses "+engine.String, "run ALTER TABLE "+s.table.String()+" ENGINE=InnoDB")
	}
	return found, err
}

// variables are MySQL's settings by name.
type variables map[string]string

func (v variables) grouped() bool { return v["group_replication_group_name"] != "" }

func (v variables) manyWriters() bool {
	return v["wsrep_on"] == "ON" || v.grouped() && v["group_replication_single_primary_mode"] == "OFF"
}

func (v variables) risks() (found findings) {
	if flush := v["innodb_flush_log_at_trx_commit"]; flush == "0" || flush == "2" {
		found.risk("innodb_flush_log_at_trx_commit is "+flush, "set it to 1")
	}
	if v["log_bin"] == "ON" && v["sync_binlog"] != "1" {
		found.risk("sync_binlog is "+v["sync_binlog"], "set it to 1")
	}
	if v["wsrep_on"] == "ON" && v["wsrep_sync_wait"] == "0" {
		found.risk("wsrep_sync_wait is 0, so a read can miss a write made on another Galera node", "set it to 3")
	}
	if level := v["group_replication_consistency"]; v.grouped() && (level == "EVENTUAL" || level == "BEFORE_ON_PRIMARY_FAILOVER" && v.manyWriters()) {
		found.risk("group_replication_consistency is "+level+", so a read can miss a write made on another member", "set it to BEFORE")
	}
	const hourInMillis = 3_600_000
	for _, prefix := range []string{"rpl_semi_sync_master_", "rpl_semi_sync_source_"} {
		if v[prefix+"enabled"] != "ON" {
			continue
		}
		if timeout, err := strconv.ParseUint(v[prefix+"timeout"], 10, 64); err == nil && timeout < hourInMillis {
			found.risk(prefix+"timeout is "+v[prefix+"timeout"]+" ms, after which replication is asynchronous", "set it to 4294967295 if a replica may be promoted")
		}
		if cmp.Or(v[prefix+"wait_no_slave"], v[prefix+"wait_no_replica"]) == "OFF" {
			found.risk("semi-synchronous replication stops waiting when no replica is connected", "turn on "+prefix+"wait_no_slave or wait_no_replica")
		}
	}
	return found
}

func mysqlVariables(ctx context.Context, db *sql.DB) (variables, error) {
	rows, err := db.QueryContext(ctx, `SHOW VARIABLES WHERE Variable_name LIKE 'rpl_semi_sync%' OR Variable_name IN
		('innodb_flush_log_at_trx_commit', 'log_bin', 'sync_binlog', 'wsrep_on', 'wsrep_sync_wait',
		'server_uuid', 'server_uid', 'hostname', 'port', 'datadir',
		'group_replication_group_name', 'group_replication_consistency', 'group_replication_single_primary_mode')`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	vars := variables{}
	for rows.Next() {
		var name string
		var value sql.NullString
		if err := rows.Scan(&name, &value); err != nil {
			return nil, err
		}
		vars[name] = value.String
	}
	return vars, rows.Err()
}
