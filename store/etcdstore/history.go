package etcdstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/firnid/firn/store"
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
	for _, f := range s.historyFindings(ctx, c, revision) {
		s.logger.Warn(f.Cause, "remedy", f.Remedy)
	}
}

func (s *Store) historyFindings(ctx context.Context, c *clientv3.Client, revision int64) []store.Finding {
	found := func(format string, args ...any) []store.Finding {
		return []store.Finding{{
			Kind: store.FindingCapacity, Cause: fmt.Sprintf(format, args...),
			Remedy: "run etcd with --auto-compaction-retention=1h; at its quota it refuses writes, and IDs stop",
		}}
	}
	if conn := c.ActiveConnection(); conn != nil {
		if st, err := etcdserverpb.NewMaintenanceClient(conn).Status(ctx, &etcdserverpb.StatusRequest{}); err == nil {
			if quota := cmp.Or(st.DbSizeQuota, defaultQuota); quota > 0 && st.DbSizeInUse > quota/2 {
				return found("etcd has used over half its quota, usually on uncompacted history: used_bytes=%d quota_bytes=%d", st.DbSizeInUse, quota)
			}
			return nil
		}
	}
	// Some versions show their size only to root, but anyone can read the past.
	if revision > longHistory {
		if _, err := c.Get(ctx, s.records, clientv3.WithRev(revision-longHistory)); err == nil {
			return found("etcd's history is growing uncompacted: revisions_at_least=%d", longHistory)
		}
	}
	return nil
}

// Examine implements [store.Examiner]. It reports a missing permission, a
// growing history and a full database.
func (s *Store) Examine(ctx context.Context) ([]store.Finding, error) {
	var found []store.Finding
	err := s.do(ctx, func(ctx context.Context, c *clientv3.Client) error {
		res, err := c.Get(ctx, s.records)
		if err != nil {
			return err
		}
		found = s.historyFindings(ctx, c, res.Header.GetRevision())
		// etcd checks the rights for a branch that it does not take.
		never := clientv3.Compare(clientv3.Version(s.records), "<", 0)
		_, err = c.Txn(ctx).If(never).Then(clientv3.OpPut(s.records, ""), clientv3.OpPut(s.markers, "")).Commit()
		if errors.Is(err, rpctypes.ErrNoSpace) {
			// The alarm stays after a compaction, when the size no longer shows it.
			const cause = "etcd is full and refuses writes"
			found = []store.Finding{{Kind: store.FindingCapacity, Cause: cause, Remedy: fullRemedy}}
			return nil
		}
		if !errors.Is(err, rpctypes.ErrPermissionDenied) {
			return err
		}
		found = append(found, store.Finding{
			Kind: store.FindingRights, Cause: "this user may not write",
			Remedy: fmt.Sprintf("give it readwrite permission on the prefix %q", strings.TrimSuffix(s.records, "records/")),
		})
		return nil
	})
	return found, err
}
