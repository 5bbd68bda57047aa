// Package kubestore keeps Firn's records in Kubernetes Lease objects.
//
// Each key is one Lease, with the value in an annotation. The API server's
// clock judges when a lease ends. The account needs the verbs get, list, create
// and update on leases in one Kubernetes namespace, and nothing else.
//
// The Leases must outlive every pod: deleting them, or their namespace, forgets
// which IDs have been issued.
package kubestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/firnid/firn/store"
)

// Options adjusts a [Store]. The zero value is the default.
type Options struct {
	// Logger receives the API server's warnings. Nil means [slog.Default].
	Logger *slog.Logger
}

// Store is a [store.Store] in one Kubernetes namespace.
type Store struct {
	client *client
}

// New returns a store in a Kubernetes namespace, reached with the address and
// credentials of config, which it leaves unchanged. It does no I/O. The store
// has connections of its own and no rate limit, so that a renewal never queues
// behind the caller's other requests.
func New(config *rest.Config, namespace string, opts Options) (*Store, error) {
	if config == nil || config.Host == "" {
		return nil, fmt.Errorf("%w: kubestore.New needs a rest.Config that names the API server", store.ErrUnusable)
	}
	if err := checkNamespace(namespace); err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnusable, err)
	}
	if opts.Logger == nil {
		opts.Logger = slog.Default()
	}
	c, err := newClient(config, namespace, opts.Logger)
	if err != nil {
		return nil, fmt.Errorf("%w: Kubernetes client settings: %w", store.ErrUnusable, err)
	}
	return &Store{client: c}, nil
}

func checkNamespace(namespace string) error {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("%.80q is not a Kubernetes namespace, which has 1 to 63 of a-z, 0-9 and inner '-'", namespace)
	}
	return nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	if err := cmp.Or(s.made(), req.Validate()); err != nil {
		return store.GetResult{}, err
	}
	var l coordinationv1.Lease
	date, err := s.client.do(ctx, s.client.leases(http.MethodGet).Name(leaseName(req.Key)), &l)
	if notFound(err, "leases") {
		return store.GetResult{Entry: store.Entry{Key: req.Key}, Now: middle(date)}, nil
	}
	if err != nil {
		return store.GetResult{}, err
	}
	entry, err := entryOf(&l, date)
	return store.GetResult{Entry: entry, Now: middle(date)}, err
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	if err := cmp.Or(s.made(), req.Validate()); err != nil {
		return store.ListResult{}, err
	}
	var list coordinationv1.LeaseList
	query := s.client.leases(http.MethodGet).Param("labelSelector", parentLabel+"="+parentHash(req.Prefix))
	if req.Limit > 0 {
		query.Param("limit", strconv.Itoa(req.Limit))
	}
	date, err := s.client.do(ctx, query, &list)
	if err != nil {
		return store.ListResult{}, err
	}
	entries := make([]store.Entry, 0, len(list.Items))
	for i := range list.Items {
		entry, err := entryOf(&list.Items[i], date)
		if err != nil {
			return store.ListResult{}, err
		}
		entries = append(entries, entry)
	}
	return store.ListResult{Entries: entries, Partial: list.Continue != "", Now: middle(date)}, nil
}

// Roots implements [store.RootLister].
func (s *Store) Roots(ctx context.Context) ([]string, error) {
	if err := s.made(); err != nil {
		return nil, err
	}
	roots := map[string]bool{}
	for next, more := "", true; more; more = next != "" {
		var page coordinationv1.LeaseList
		req := s.client.leases(http.MethodGet).Param("labelSelector", parentLabel).Param("limit", "500").Param("continue", next)
		if _, err := s.client.do(ctx, req, &page); err != nil {
			return nil, err
		}
		for i := range page.Items {
			entry, err := entryOf(&page.Items[i], time.Time{})
			if err != nil {
				return nil, err
			}
			root, _, _ := strings.Cut(entry.Key, "/")
			roots[root] = true
		}
		next = page.Continue
	}
	return slices.Collect(maps.Keys(roots)), nil
}

// Swap implements [store.Store]. It rounds the TTL up to whole seconds.
func (s *Store) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	if err := cmp.Or(s.made(), req.Validate()); err != nil {
		return store.SwapResult{}, err
	}
	l := newLease(req)
	write := s.client.leases(http.MethodPost)
	if req.Version != "" {
		// An update replaces the whole object, and the role has no right to patch.
		var old coordinationv1.Lease
		_, err := s.client.do(ctx, s.client.leases(http.MethodGet).Name(l.Name), &old)
		if notFound(err, "leases") || err == nil && versionOf(&old) != req.Version {
			return store.SwapResult{}, store.ErrConflict
		}
		if err != nil {
			return store.SwapResult{}, err
		}
		inherit(l, &old)
		write = s.client.leases(http.MethodPut).Name(l.Name)
	}
	var written coordinationv1.Lease
	date, err := s.client.do(ctx, write.Param("fieldManager", manager).Body(l), &written)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || notFound(err, "leases") {
		return store.SwapResult{}, store.ErrConflict
	}
	if err != nil {
		return store.SwapResult{}, err
	}
	return store.SwapResult{Version: versionOf(&written), TTL: ttlOf(&written), Now: middle(date)}, nil
}

// Close closes the store's connections. Leases that it took run to their end.
func (s *Store) Close() error {
	if s.made() == nil {
		s.client.close()
	}
	return nil
}

func (s *Store) made() error {
	if s == nil || s.client == nil {
		return fmt.Errorf("%w: a kubestore.Store must come from Open or New", store.ErrUnusable)
	}
	return nil
}

// middle is the best guess at a time that was cut to whole seconds.
func middle(date time.Time) time.Time { return date.Add(time.Second / 2) }

// notFound tells the API server's word that an object of a kind is absent from
// the 404 of a proxy or a wrong path, which says nothing about any record.
func notFound(err error, kind string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == kind
}
