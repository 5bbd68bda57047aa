package sqlstore_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/sqlstore"
)

func checkKilledWaitForReplica(t *testing.T, db *sqltest.Database) {
	own, err := sqlstore.New(callersMySQL(t, db, ""), sqlstore.Options{})
	must(t, err)
	stores := []store.Store{open(t, db.URL()), own}
	must(t, create(t, own, "table"))
	defer db.AwaitAbsentReplica(t)()
	for i, st := range stores {
		ctx, cancel := context.WithCancel(t.Context())
		err := db.CancellingWaits(t, cancel, func() error {
			_, err := st.Swap(ctx, store.SwapRequest{Key: fmt.Sprint("unreplicated", i), Value: []byte("v")})
			return err
		})
		cancel()
		if err == nil {
			t.Error("a write that no replica has was acknowledged")
		}
	}
}

func checkStalledWritesDoNotPileUp(t *testing.T, db *sqltest.Database) {
	st := open(t, db.URL())
	must(t, create(t, st, "table"))
	resume := db.AwaitAbsentReplica(t)
	stuck := func() int {
		n, err := strconv.Atoi(db.Text(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT%'"))
		must(t, err)
		return n
	}
	attempts := 0
	refused := func(st store.Store) bool {
		attempts++
		ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
		defer cancel()
		_, err := st.Swap(ctx, store.SwapRequest{Key: fmt.Sprint("stalled", attempts), Value: []byte("v")})
		sqltest.WantError(t, err)
		return strings.Contains(err.Error(), "stuck in the server")
	}
	for refusals := 0; refusals < 20 && stuck() <= sqldb.MaxStalled && attempts < 300; {
		// A process that has just started must hold back too.
		if refused(st) && refused(open(t, db.URL())) {
			refusals++
		}
	}
	if n := stuck(); n != sqldb.MaxStalled {
		t.Errorf("%d attempts left %d statements in the server, want %d", attempts, n, sqldb.MaxStalled)
	}
	resume()
	for deadline := time.Now().Add(2 * time.Minute); stuck() > 0 && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	must(t, create(t, st, "resumed"))
}
