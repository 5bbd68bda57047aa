// Package etcdstore keeps Firn's records in etcd.
//
// Each key has a lasting record, PREFIX/records/KEY, and while it is held a
// marker, PREFIX/leases/KEY, on an etcd lease of its own. One transaction
// writes both. A renewal is two requests: a keepalive and that transaction.
//
// Every renewal adds a revision, so run etcd with --auto-compaction-retention.
// This package never compacts, and warns when history nears the quota.
package etcdstore

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/firnid/firn/store"
)

const (
	maxPrefixLen = 512
	rootsPage    = 256
)

// Options adjusts a store. The zero value is the default.
type Options struct {
	// Prefix is the path below which every key lies; empty means "/firn".
	// Slashes at its ends make no difference.
	Prefix string
	// Logger receives warnings; nil means [slog.Default].
	Logger *slog.Logger
}

// Store is a [store.Store] in etcd. It reports no clock, since etcd has none to read.
type Store struct {
	records, markers string // key prefixes
	logger           *slog.Logger

	endpoints []*endpoint
	current   atomic.Uint32 // the endpoint to try first
	leases    leaseCache
	history   historyWatch

	// life ends at Close, and with it any call in flight.
	life   context.Context
	end    context.CancelFunc
	closed sync.Once
}

// New returns a store on the caller's client, which Close leaves open.
func New(client *clientv3.Client, opts Options) (*Store, error) {
	if client == nil || client.KV == nil || client.Lease == nil {
		return nil, fmt.Errorf("%w: etcdstore.New needs a client made by clientv3.New", store.ErrUnusable)
	}
	s, err := newStore(opts)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnusable, err)
	}
	s.endpoints = []*endpoint{{addr: strings.Join(client.Endpoints(), ","), client: client}}
	return s, nil
}

func newStore(opts Options) (*Store, error) {
	if len(opts.Prefix) > maxPrefixLen {
		return nil, fmt.Errorf("the etcd prefix has %d bytes; the limit is %d", len(opts.Prefix), maxPrefixLen)
	}
	prefix := "/" + cmp.Or(strings.Trim(opts.Prefix, "/"), "firn")
	s := &Store{records: prefix + "/records/", markers: prefix + "/leases/", logger: cmp.Or(opts.Logger, slog.Default())}
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	if err := req.Validate(); err != nil {
		return store.GetResult{}, err
	}
	found, _, err := s.read(ctx, span{prefix: req.Key, from: req.Key})
	if err != nil {
		return store.GetResult{}, err
	}
	res := store.GetResult{Entry: store.Entry{Key: req.Key}, Lineage: found.Lineage}
	if len(found.Entries) > 0 {
		res.Entry = found.Entries[0]
	}
	return res, nil
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	if err := req.Validate(); err != nil {
		return store.ListResult{}, err
	}
	whole := span{prefix: req.Prefix, from: req.Prefix, to: clientv3.GetPrefixRangeEnd(req.Prefix), limit: req.Limit}
	if req.IsPage() {
		whole.from = max(req.Prefix, req.After+"\x00")
		return s.page(ctx, whole)
	}
	res, _, err := s.read(ctx, whole)
	return res, err
}

// span selects one key, or with to set, up to limit keys from one to before another.
type span struct {
	prefix, from, to string
	limit            int
}

func (sp span) get(below string) clientv3.Op {
	if sp.to == "" {
		return clientv3.OpGet(below + sp.from)
	}
	return clientv3.OpGet(below+sp.from, clientv3.WithRange(below+sp.to), clientv3.WithLimit(int64(max(0, sp.limit))))
}

// page reads on until the page is full, since deeper keys count towards etcd's limit.
func (s *Store) page(ctx context.Context, sp span) (store.ListResult, error) {
	var entries []store.Entry
	for {
		res, last, err := s.read(ctx, sp)
		if err != nil {
			return store.ListResult{}, err
		}
		entries = append(entries, res.Entries...)
		sp.from, sp.limit = last+"\x00", sp.limit-len(res.Entries)
		if !res.Partial || sp.limit == 0 {
			res.Entries, res.Paged = entries, true
			return res, nil
		}
	}
}

// Roots implements [store.RootLister]. It reads a page of keys at a time, and
// skips the rest of the root in which a page ends.
func (s *Store) Roots(ctx context.Context) ([]string, error) {
	roots := map[string]bool{}
	for from, more := "", true; more; {
		var page *clientv3.GetResponse
		err := s.do(ctx, func(ctx context.Context, c *clientv3.Client) (err error) {
			page, err = c.Get(ctx, s.records+from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(s.records)),
				clientv3.WithKeysOnly(), clientv3.WithLimit(rootsPage))
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, kv := range page.Kvs {
			root, _, deeper := strings.Cut(strings.TrimPrefix(string(kv.Key), s.records), "/")
			roots[root] = true
			if from = root + "\x00"; deeper {
				from = clientv3.GetPrefixRangeEnd(root + "/")
			}
		}
		more = page.More
	}
	return slices.Collect(maps.Keys(roots)), nil
}

// ServerID implements [store.ServerNamer]. It is the cluster's ID, which two
// clusters share only if they began with the same token and peer URLs.
func (s *Store) ServerID(ctx context.Context) (string, error) {
	res, _, err := s.read(ctx, span{})
	return res.Lineage, err
}

// lineage is the cluster's ID, which outlasts elections and changes of members.
// A restore changes it only if it names another cluster token or other peers.
func lineage(header *etcdserverpb.ResponseHeader) string {
	if header.GetClusterId() == 0 {
		return ""
	}
	return "etcd:" + strconv.FormatUint(header.GetClusterId(), 16)
}

// read takes records and their markers from one revision. It also returns the
// last key that it passed, which may lie too deep to be among the entries.
func (s *Store) read(ctx context.Context, sp span) (_ store.ListResult, last string, _ error) {
	var res *clientv3.TxnResponse
	err := s.do(ctx, func(ctx context.Context, c *clientv3.Client) (err error) {
		res, err = c.Txn(ctx).Then(sp.get(s.records), sp.get(s.markers)).Commit()
		return err
	})
	if err != nil {
		return store.ListResult{}, "", err
	}
	marked := map[string]int64{}
	for _, kv := range found(res, 1) {
		marked[strings.TrimPrefix(string(kv.Key), s.markers)] = kv.ModRevision
	}
	var entries []store.Entry
	for _, kv := range found(res, 0) {
		key := strings.TrimPrefix(string(kv.Key), s.records)
		last = key
		if !strings.Contains(strings.TrimPrefix(key, sp.prefix), "/") {
			entries = append(entries, store.Entry{Key: key, Value: kv.Value, Version: version(kv.ModRevision, kv.Value), Held: marked[key] != 0})
		}
	}
	// A marker never lacks its record, so a limit leaves out none that is needed.
	partial := len(res.Responses) > 0 && res.Responses[0].GetResponseRange().GetMore()
	return store.ListResult{Entries: entries, Partial: partial, Lineage: lineage(res.Header)}, last, nil
}

// found returns what the i-th operation of a transaction read.
func found(res *clientv3.TxnResponse, i int) []*mvccpb.KeyValue {
	if i >= len(res.Responses) {
		return nil
	}
	return res.Responses[i].GetResponseRange().GetKvs()
}

// version joins a revision and the value that it wrote. The revision alone
// would not do: after a restore from a snapshot, etcd uses revisions again.
func version(revision int64, value []byte) store.Version {
	return store.Version(strconv.FormatInt(revision, 10) + ":" + string(value))
}

// unchanged returns the conditions under which a record has the version v.
func unchanged(record string, v store.Version) ([]clientv3.Cmp, bool) {
	if v == "" {
		return []clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(record), "=", 0)}, true
	}
	digits, value, ok := strings.Cut(string(v), ":")
	revision, err := strconv.ParseInt(digits, 10, 64)
	return []clientv3.Cmp{
		clientv3.Compare(clientv3.ModRevision(record), "=", revision),
		clientv3.Compare(clientv3.Value(record), "=", value),
	}, ok && err == nil
}

// Close ends the calls in flight and closes the connections that [Open] made.
// Leases that were not released run to their end.
func (s *Store) Close() error {
	if s == nil || s.end == nil {
		return nil
	}
	s.closed.Do(func() {
		s.end()
		s.history.stop()
		for _, e := range s.endpoints {
			if e.owned {
				_ = e.client.Close() // it reports only that it is now closed
			}
		}
	})
	return nil
}
