package sqlfunc

import (
	"fmt"
	"testing"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/backend/sqldb/myurl"
	"github.com/firnid/firn/internal/testkit/mariadb"
)

// mysqlServers are shared, since each takes seconds to start.
var mysqlServers = map[string]*mariadb.Server{}

func onMySQL(t *testing.T, test func(*testing.T, *mariadb.Server)) {
	for name, kind := range map[string]struct {
		need  func(testing.TB)
		start func(string, ...string) (*mariadb.Server, error)
	}{"MariaDB": {mariadb.Need, mariadb.Start}, "MySQL": {mariadb.NeedMySQL, mariadb.StartMySQL}} {
		t.Run(name, func(t *testing.T) {
			kind.need(t)
			if mysqlServers[name] == nil {
				// A binary log makes a server particular about which functions it accepts.
				server, err := kind.start("", "default-time-zone=+05:30", "log-bin=binlog")
				check(t, err)
				mysqlServers[name] = server
				loadZones(t, server)
			}
			test(t, mysqlServers[name])
		})
	}
}

// loadZones gives a server the zones of the shared vectors, with their offsets from 2026 to 2028.
func loadZones(t *testing.T, server *mariadb.Server) {
	for id, name := range []string{"Europe/Berlin", "America/Los_Angeles", "Australia/Sydney"} {
		zone, err := time.LoadLocation(name)
		check(t, err)
		id++
		statements := []string{
			fmt.Sprintf(`INSERT INTO mysql.time_zone VALUES (%d, 'N')`, id),
			fmt.Sprintf(`INSERT INTO mysql.time_zone_name VALUES ('%s', %d)`, name, id),
		}
		at := time.Date(2026, 1, 1, 0, 0, 0, 0, zone)
		for kind := 0; at.Year() < 2029; kind++ {
			_, offset := at.Zone()
			statements = append(statements,
				fmt.Sprintf(`INSERT INTO mysql.time_zone_transition_type VALUES (%d, %d, %d, 0, 'X')`, id, kind,
					offset),
				fmt.Sprintf(`INSERT INTO mysql.time_zone_transition VALUES (%d, %d, %d)`, id, at.Unix(), kind))
			_, at = at.ZoneBounds()
		}
		check(t, server.Exec(statements...))
	}
}

func connectMySQL(t *testing.T, url, name string) database {
	t.Helper()
	pool, err := myurl.Open(url + "&pool_max_conns=40")
	check(t, err)
	t.Cleanup(func() { pool.DB.Close() })
	return database{pool.DB, t, name}
}

func newMySQLDatabase(t *testing.T, server *mariadb.Server) database {
	t.Helper()
	name, err := server.CreateDatabase()
	check(t, err)
	return connectMySQL(t, mariadb.URL(server.Addr(), name), name)
}

func (d database) run(dialect sqldb.Dialect, script string) {
	d.t.Helper()
	if dialect == sqldb.Postgres {
		d.exec(script)
		return
	}
	for _, statement := range splitMySQL(script) {
		d.exec(statement)
	}
}
