package zkstore

import (
	"errors"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	retryDelay = time.Second
	// retriesAfterClose bounds the work left on a connection that the caller
	// may have closed too, which the client does not tell from an outage.
	retriesAfterClose = 60
)

// expirer ends leases that were not renewed. ZooKeeper ends them when the
// process dies, but a live client keeps its whole session alive by itself.
type expirer struct {
	sessions sessions

	mu     sync.Mutex
	leases map[string]*time.Timer // by path; nil while the write is in flight
	closed bool
}

func newExpirer(sessions sessions) *expirer {
	return &expirer{sessions: sessions, leases: map[string]*time.Timer{}}
}

// expect announces a lease that is about to be written.
func (e *expirer) expect(lease string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return errClosed
	}
	e.leases[lease] = nil
	return nil
}

// endAfter deletes an expected lease after a delay, unless it is forgotten first.
func (e *expirer) endAfter(lease string, delay time.Duration) {
	e.schedule(lease, delay, retriesAfterClose)
}

func (e *expirer) schedule(lease string, delay time.Duration, retries int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, expected := e.leases[lease]; !expected {
		return
	}
	if e.closed {
		retries--
	}
	e.leases[lease] = time.AfterFunc(delay, func() {
		if e.end(lease) || retries <= 0 {
			e.forget(lease)
		} else {
			e.schedule(lease, retryDelay, retries)
		}
	})
}

// end reports whether nothing more can be done about a lease.
func (e *expirer) end(lease string) bool {
	ses, err := e.sessions.get(0)
	if err != nil {
		return true
	}
	if err = ses.authenticate(); err == nil {
		err = ses.client().Delete(lease, -1)
	}
	return err == nil || errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrNoAuth)
}

// forget drops a lease that no longer exists.
func (e *expirer) forget(lease string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if timer := e.leases[lease]; timer != nil {
		timer.Stop()
	}
	delete(e.leases, lease)
}

// close refuses new leases, and reports whether any may still be running.
func (e *expirer) close() (running bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	return len(e.leases) > 0
}
