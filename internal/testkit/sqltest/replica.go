package sqltest

import (
	"testing"
	"time"
)

// AwaitAbsentReplica makes every commit wait for a synchronous replica that
// does not exist, until resume is called. The server must be private, and on
// MariaDB have a binary log.
func (d *Database) AwaitAbsentReplica(tb testing.TB) (resume func()) {
	tb.Helper()
	switch d.Kind {
	case Postgres:
		Must(tb, d.Server.RestartWith("synchronous_standby_names=absent"))
		return func() { Must(tb, d.Server.RestartWith("synchronous_standby_names=")) }
	case MySQL:
		_, _ = d.Exec("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'") // fails the second time
		d.Run(tb, "SET GLOBAL rpl_semi_sync_source_timeout = 4294967295", "SET GLOBAL rpl_semi_sync_source_enabled = 1")
		return func() { d.Run(tb, "SET GLOBAL rpl_semi_sync_source_enabled = 0") }
	}
	d.Run(tb, "SET GLOBAL rpl_semi_sync_master_timeout = 4294967295", "SET GLOBAL rpl_semi_sync_master_enabled = 1")
	return func() { d.Run(tb, "SET GLOBAL rpl_semi_sync_master_enabled = 0") }
}

// CancellingWaits runs call beside a job that cancels every statement that
// waits for a replica. MySQL waits on, so after many kills it calls giveUp.
func (d *Database) CancellingWaits(tb testing.TB, giveUp func(), call func() error) error {
	tb.Helper()
	done := make(chan error, 1)
	go func() { done <- call() }()
	for kills, deadline := 0, time.Now().Add(2*time.Minute); time.Now().Before(deadline); {
		select {
		case err := <-done:
			return err
		case <-time.After(20 * time.Millisecond):
		}
		var id string
		if d.Kind == Postgres {
			_, _ = d.Exec("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
		} else if d.QueryRow("SELECT id FROM information_schema.processlist WHERE state LIKE '%semi-sync%' ORDER BY id DESC").Scan(&id) == nil {
			_, _ = d.Exec("KILL QUERY " + id)
			if kills++; kills == 25 && d.Kind == MySQL {
				giveUp()
			}
		}
	}
	tb.Fatal("the call did not return")
	return nil
}
