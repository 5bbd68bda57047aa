package postgres

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// Replica is a streaming standby. Its address takes writes once it is promoted.
type Replica struct {
	*Server
	primary *Server
}

// StartReplica copies the running server and follows it asynchronously. Call
// Close when done.
func (s *Server) StartReplica(settings ...string) (*Replica, error) {
	standby, err := s.copy(settings, "standby.signal")
	if err != nil {
		return nil, err
	}
	r := &Replica{standby, s}
	// The primary keeps what a replica that is held back has yet to fetch.
	if err := errors.Join(s.set("wal_keep_size", "256MB"), r.Resume()); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// StartCopy starts a server from a base backup of this one, as from a snapshot
// of its disk. With recovery it is a point-in-time recovery to the backup's
// end instead, which begins a new timeline. Call Close when done.
func (s *Server) StartCopy(recovery bool) (*Server, error) {
	if !recovery {
		return s.copy(nil, "")
	}
	c, err := s.copy([]string{"restore_command=false", "recovery_target=immediate", "recovery_target_action=promote"}, "recovery.signal")
	if err != nil {
		return nil, err
	}
	if err := c.await("SELECT NOT pg_is_in_recovery()"); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (s *Server) copy(settings []string, signal string) (*Server, error) {
	c, err := prepare(filepath.Dir(s.Path(".")), settings)
	if err != nil {
		return nil, err
	}
	return c, c.Begin(func() error {
		if err := c.tool("pg_basebackup", "--dbname="+s.URL(), "--pgdata=data", "--checkpoint=fast", "--no-sync"); err != nil {
			return err
		}
		// The original's ALTER SYSTEM may name standbys that the copy does not have.
		_, err := c.WriteFile("data/postgresql.auto.conf", nil)
		if err == nil && signal != "" {
			_, err = c.WriteFile("data/"+signal, nil)
		}
		return err
	})
}

func (r *Replica) name() string { return "replica" + strconv.Itoa(r.Port()) }

// Synchronous makes the primary's commits wait for this replica, also while it
// is held back or stopped.
func (r *Replica) Synchronous() error {
	if err := r.primary.set("synchronous_standby_names", r.name()); err != nil {
		return err
	}
	return r.primary.await("SELECT count(*) > 0 FROM pg_stat_replication WHERE application_name = $1 AND sync_state = 'sync'", r.name())
}

// CatchUp waits until the replica has all that the primary has written so far.
func (r *Replica) CatchUp() error {
	db, err := r.primary.Open("postgres")
	if err != nil {
		return err
	}
	defer db.Close()
	var lsn string
	if err := db.QueryRow("SELECT pg_current_wal_flush_lsn()::text").Scan(&lsn); err != nil {
		return err
	}
	return r.await("SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn", lsn)
}

// Hold cuts the replica off, so that a promotion loses every later write.
func (r *Replica) Hold() error {
	if err := r.set("primary_conninfo", ""); err != nil {
		return err
	}
	return r.await("SELECT count(*) = 0 FROM pg_stat_wal_receiver")
}

// Resume undoes Hold, and catches up.
func (r *Replica) Resume() error {
	if err := r.set("primary_conninfo", r.primary.URL()+"&application_name="+r.name()); err != nil {
		return err
	}
	if err := r.await("SELECT count(*) > 0 FROM pg_stat_wal_receiver WHERE status = 'streaming'"); err != nil {
		return err
	}
	return r.CatchUp()
}

// Promote makes the replica a primary. It leaves the old primary running.
func (r *Replica) Promote() error {
	if err := r.Exec("SELECT pg_promote(false)"); err != nil {
		return err
	}
	return r.await("SELECT NOT pg_is_in_recovery()")
}

// Dump returns pg_dump's archive of a database. The options are pg_dump's.
func (s *Server) Dump(database string, options ...string) ([]byte, error) {
	// Tests that share the server run at once, so each database has its own file.
	file := "dump-" + database
	args := []string{"--dbname=" + URL(s.Addr(), database), "--format=custom", "--no-sync", "--file=" + file}
	if err := s.tool("pg_dump", append(args, options...)...); err != nil {
		return nil, err
	}
	return os.ReadFile(s.Path(file))
}

// Restore replaces a database's tables with those of a dump, in one
// transaction. Its clients stay connected.
func (s *Server) Restore(database string, dump []byte) error {
	path, err := s.WriteFile("restore-"+database, dump)
	if err != nil {
		return err
	}
	return s.tool("pg_restore", "--dbname="+URL(s.Addr(), database), "--clean", "--if-exists", "--single-transaction", path)
}

// set changes a setting without a restart. It cannot override one given to Start.
func (s *Server) set(name, value string) error {
	if err := s.Exec("ALTER SYSTEM SET "+name+" = '"+value+"'", "SELECT pg_reload_conf()"); err != nil {
		return err
	}
	return s.await("SELECT current_setting($1) = $2", name, value)
}

// await polls until a query yields true.
func (s *Server) await(query string, args ...any) error {
	db, err := s.Open("postgres")
	if err != nil {
		return err
	}
	defer db.Close()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var done bool
		if err = db.QueryRow(query, args...).Scan(&done); done {
			return nil
		}
	}
	return errors.Join(fmt.Errorf("gave up waiting for %s", query), err)
}
