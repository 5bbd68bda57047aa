package main

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/internal/testkit/postgres"
)

// engine is one kind of server, and how to read its statistics.
type engine struct {
	name        string
	start       func(dir string, poolMB int) (db *sql.DB, stop func(), err error)
	version     string // a query
	columns     map[shape]string
	placeholder func(n int) string
	work        func(context.Context, *sql.DB) (work, error)
	size        func(context.Context, *sql.DB) (size, error)
	// clustered says that the rows live in the primary key's index. Such a
	// server here also counts its page splits and the pages that it writes.
	clustered bool
	// scale multiplies the number of rows.
	scale int
	note  string
}

// work is a server's counters.
type work struct {
	requests, misses    int64 // of pages, in the buffer pool
	logBytes, pageBytes int64
	splits              int64
}

func (w work) since(before work) work {
	return work{
		w.requests - before.requests, w.misses - before.misses,
		w.logBytes - before.logBytes, w.pageBytes - before.pageBytes, w.splits - before.splits,
	}
}

// size is in bytes.
type size struct{ table, primary, secondary int64 }

// logPools is the size of the log between checkpoints, in buffer pools.
const logPools = 8

var innoDB = engine{
	name: "MariaDB",
	start: func(dir string, poolMB int) (*sql.DB, func(), error) {
		server, err := mariadb.Start(dir, fmt.Sprintf("innodb-buffer-pool-size=%dM", poolMB), fmt.Sprintf("innodb-log-file-size=%dM", logPools*poolMB),
			"innodb-flush-method=O_DIRECT", "innodb-monitor-enable=index_page_splits", "innodb-stats-auto-recalc=0",
			// The default keeps more pages free than so small a pool has.
			"innodb-lru-scan-depth=100")
		if err != nil {
			return nil, nil, err
		}
		db, err := server.Open("firn")
		if err != nil {
			server.Close()
		}
		return db, server.Close, err
	},
	version:     `SELECT SUBSTRING_INDEX(version(), '-', 1)`,
	columns:     map[shape]string{serial: "BIGINT AUTO_INCREMENT", integer: "BIGINT", wide: "BINARY(16)"},
	placeholder: func(int) string { return "?" },
	work: func(ctx context.Context, db *sql.DB) (w work, err error) {
		status := func(name string) string {
			return `(SELECT CAST(variable_value AS SIGNED) FROM information_schema.global_status WHERE variable_name = 'INNODB_` + name + `')`
		}
		err = db.QueryRowContext(ctx, `SELECT `+status("BUFFER_POOL_READ_REQUESTS")+`, `+status("BUFFER_POOL_READS")+`, `+
			status("OS_LOG_WRITTEN")+`, `+status("PAGES_WRITTEN")+` * @@innodb_page_size,
			(SELECT count FROM information_schema.innodb_metrics WHERE name = 'index_page_splits')`,
		).Scan(&w.requests, &w.misses, &w.logBytes, &w.pageBytes, &w.splits)
		return w, err
	},
	size: func(ctx context.Context, db *sql.DB) (s size, err error) {
		if _, err := db.ExecContext(ctx, `ANALYZE TABLE orders`); err != nil {
			return s, err
		}
		// Leaf pages, since an index's whole size moves in steps of a megabyte or more.
		// MariaDB gives a very small index one leaf page, and there the whole size is right.
		index := func(name string) string {
			return `(SELECT MIN(stat_value) * @@innodb_page_size FROM mysql.innodb_index_stats
				WHERE table_name = 'orders' AND index_name = '` + name + `' AND stat_name IN ('n_leaf_pages', 'size') AND stat_value > 1)`
		}
		err = db.QueryRowContext(ctx, `SELECT `+index("PRIMARY")+`, `+index("by_customer")).Scan(&s.table, &s.secondary)
		return s, err
	},
	clustered: true,
	scale:     1,
	note:      "InnoDB with direct I/O, so a miss reads the disk. The rows live in the primary key, and every entry of the secondary index repeats it. Sizes count leaf pages.",
}

var postgreSQL = engine{
	name: "PostgreSQL",
	start: func(dir string, poolMB int) (*sql.DB, func(), error) {
		server, err := postgres.Start(dir, fmt.Sprintf("shared_buffers=%dMB", poolMB), fmt.Sprintf("max_wal_size=%dMB", logPools*poolMB),
			"min_wal_size=32MB", "wal_buffers=4MB", "autovacuum=off")
		if err != nil {
			return nil, nil, err
		}
		db, err := server.Open("postgres")
		if err != nil {
			server.Close()
		}
		return db, server.Close, err
	},
	version:     `SELECT split_part(version(), ' ', 2)`,
	columns:     map[shape]string{serial: "bigint GENERATED ALWAYS AS IDENTITY", integer: "bigint", wide: "uuid"},
	placeholder: func(n int) string { return fmt.Sprint("$", n) },
	work: func(ctx context.Context, db *sql.DB) (w work, err error) {
		if _, err := db.ExecContext(ctx, `SELECT pg_stat_force_next_flush()`); err != nil {
			return w, err
		}
		// A page that extends the table counts as read in some releases, so only the indexes are counted.
		err = db.QueryRowContext(ctx, `SELECT idx_blks_hit + idx_blks_read, idx_blks_read, (pg_current_wal_insert_lsn() - '0/0')::bigint
			FROM pg_statio_user_tables WHERE relname = 'orders'`).Scan(&w.requests, &w.misses, &w.logBytes)
		return w, err
	},
	size: func(ctx context.Context, db *sql.DB) (s size, err error) {
		err = db.QueryRowContext(ctx, `SELECT pg_relation_size('orders'), pg_relation_size('orders_pkey'), pg_relation_size('by_customer')`).
			Scan(&s.table, &s.primary, &s.secondary)
		return s, err
	},
	scale: 4,
	note:  "Rows are appended whatever their key, so it takes more of them for the index to outgrow the pool. The hit rate is that of index pages. PostgreSQL reads through the kernel's cache, so a miss here costs far less than on a server whose data exceeds its memory.",
}
