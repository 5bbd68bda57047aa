package etcdstore

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	historyInterval = 10 * time.Minute
	// defaultQuota stands in for servers before 3.6, which do not report theirs.
	defaultQuota = 2 << 30
	// longHistory is about half the default quota in renewals.
	longHistory = 2_000_000
)

// historyWatch paces the checks of etcd's history.
type historyWatch struct {
	mu      sync.Mutex
	due     time.Time
	running sync.WaitGroup
}

// stop waits for a check. The store's life must have ended, so that none follows.
func (h *historyWatch) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running.Wait()
}

// watchHistory checks in the background, after the first write and then now
// and again, so that the check never delays a renewal.
func (s *Store) watchHistory(c *clientv3.Client, revision int64) {
	h := &s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.life.Err() != nil || time.Now().Before(h.due) {
		return
	}
	h.due = time.Now().Add(historyInterval)
	h.running.Go(func() {
		ctx, cancel := context.WithTimeout(s.life, time.Minute)
		defer cancel()
		s.checkHistory(ctx, c, revision)
	})
}

func (s *Store) checkHistory(ctx context.Context, c *clientv3.Client, revision int64) {
	const remedy = "run etcd with --auto-compaction-retention=1h; at its quota it refuses writes, and IDs stop"
	if conn := c.ActiveConnection(); conn != nil {
		if st, err := etcdserverpb.NewMaintenanceClient(conn).Status(ctx, &etcdserverpb.StatusRequest{}); err == nil {
			if quota := cmp.Or(st.DbSizeQuota, defaultQuota); quota > 0 && st.DbSizeInUse > quota/2 {
				s.logger.Warn("etcd has used over half its quota, usually on uncompacted history",
					"used_bytes", st.DbSizeInUse, "quota_bytes", quota, "remedy", remedy)
			}
			return
		}
	}
	// Some versions show their size only to root, but anyone can read the past.
	if revision > longHistory {
		if _, err := c.Get(ctx, s.records, clientv3.WithRev(revision-longHistory)); err == nil {
			s.logger.Warn("etcd's history is growing uncompacted", "revisions_at_least", longHistory, "remedy", remedy)
		}
	}
}
