// Package respapi words the service for clients of Redis, in RESP2 and RESP3.
package respapi

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
)

// Server serves the Redis protocol on one listener.
type Server struct {
	svc    *service.Service
	policy *conns.Policy

	// When stopping ends, sessions finish what they have read. When calls ends,
	// they are cut off.
	stopping, calls context.Context
	stop, cutOff    context.CancelFunc

	transactionBytes *semaphore.Weighted
	backlogBytes     atomic.Int64

	mu       sync.Mutex // orders a session's start and Shutdown
	sessions sync.WaitGroup
	lastID   int64
}

// New returns a server.
func New(svc *service.Service, policy *conns.Policy) *Server {
	s := &Server{svc: svc, policy: policy, transactionBytes: semaphore.NewWeighted(serverTransactionBytes)}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.calls, s.cutOff = context.WithCancel(context.Background())
	return s
}

// Serve accepts connections from a [conns.Listener] until Shutdown, or until l fails.
func (s *Server) Serve(l net.Listener) error {
	defer context.AfterFunc(s.stopping, func() { l.Close() })()
	secure := s.svc.TLSConfig()
	err := conns.AcceptAll(l, func(conn net.Conn) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.stopping.Err() != nil {
			conn.Close()
			return
		}
		s.lastID++
		c := s.newSession(conns.Of(conn.LocalAddr()))
		c.id = s.lastID
		s.sessions.Go(func() { c.serve(secure) })
	})
	if s.stopping.Err() != nil {
		return nil
	}
	return err
}

// Shutdown answers the commands that have been read, and cuts them off when ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	defer s.cutOff()
	defer context.AfterFunc(ctx, s.cutOff)()
	s.sessions.Wait()
}
