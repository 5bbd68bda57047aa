package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// ID names the server for [store.ServerNamer]. It needs no privilege.
func (s *Server) ID(ctx context.Context, db *sql.DB) (string, error) {
	if s.lookAlike() != "" {
		return "", nil
	}
	if s.Dialect == MySQL {
		return mysqlID(ctx, db)
	}
	// The system identifier would not do: servers made from one image share it.
	var started string
	err := db.QueryRowContext(ctx, `SELECT extract(epoch FROM pg_postmaster_start_time())::text`).Scan(&started)
	if err != nil {
		return "", err
	}
	return "postgres:" + started, nil
}

func mysqlID(ctx context.Context, db *sql.DB) (string, error) {
	vars, err := mysqlVariables(ctx, db)
	if err != nil {
		return "", err
	}
	if vars.grouped() {
		return "mysql-group:" + vars["group_replication_group_name"], nil
	}
	if vars["wsrep_on"] == "ON" {
		var name, cluster string
		err := db.QueryRowContext(ctx, `SHOW STATUS LIKE 'wsrep_cluster_state_uuid'`).Scan(&name, &cluster)
		if !errors.Is(err, sql.ErrNoRows) {
			return "galera:" + cluster, err
		}
	}
	// Only MySQL has server_uuid, and only a recent MariaDB has server_uid.
	parts := []string{"mysql", vars["server_uuid"], vars["server_uid"], vars["hostname"], vars["port"], vars["datadir"]}
	return strings.Join(parts, ":"), nil
}
