package sqlstore_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
	"github.com/firnid/firn/store/storeurl"
)

func TestOnlyAStoreWithNoWitnessWarnsOfLostWrites(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		must(t, create(t, open(t, db.URL()), "a"))
		if kind == sqltest.Postgres {
			db.Run(t, "ALTER TABLE firn_records SET UNLOGGED")
		} else {
			db.Run(t, "ALTER TABLE firn_records ENGINE=MyISAM")
		}
		// logOf returns what a program logs that creates a namespace and opens a generator.
		logOf := func(namespace string, witness store.Store) string {
			var log idserver.Log
			logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
			lossy, err := storeurl.Open(t.Context(), db.URL(), storeurl.WithLogger(logger))
			must(t, err)
			st := firn.WithWitness(lossy, witness)
			defer st.Close()
			_, err = firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{Name: namespace})
			must(t, err)
			gen, err := firn.Open(t.Context(), st, firn.Config{Namespace: namespace, Logger: logger})
			must(t, err)
			must(t, gen.Close())
			return log.String()
		}
		if log := logOf("alone", nil); !strings.Contains(log, "IDs could then repeat") {
			t.Errorf("with no witness the log has %q", log)
		}
		if log := logOf("witnessed", memstore.New()); log != "" {
			t.Errorf("with a witness the log has %q", log)
		}
	})
}
