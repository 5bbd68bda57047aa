package grpcapi

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
)

// shedEvery is how often an unready server asks its clients to connect anew.
const shedEvery = 2 * time.Second

// spareLife is time enough for a probe. Any other client of a connection
// beyond the limit must soon be made to look for another server.
const spareLife = 3 * time.Second

// Server serves gRPC on one listener.
//
// The only way to ask a grpc.Server's clients to reconnect, without failing
// their calls, is to stop it gracefully. So connections go to the newest of a
// line of them, and an unready server starts a new one every few seconds.
type Server struct {
	api     *api
	health  *Health
	options []grpc.ServerOption

	stopping context.Context
	stop     context.CancelFunc
	tasks    sync.WaitGroup

	mu      sync.Mutex
	current *generation // nil until a connection needs one
	living  map[*generation]bool
}

// New returns a server that adds options to its own.
func New(svc *service.Service, policy *conns.Policy, health *Health, options []grpc.ServerOption) *Server {
	s := &Server{
		api:    &api{svc: svc, policy: policy, codec: newCodec(), streams: make(chan struct{}, MaxStreams)},
		health: health, options: options, living: map[*generation]bool{},
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	return s
}

// Serve accepts connections until Shutdown, or until l fails.
func (s *Server) Serve(l net.Listener) error {
	defer context.AfterFunc(s.stopping, func() { l.Close() })()
	go func() {
		for host.Sleep(s.stopping, shedEvery) {
			if s.api.svc.Shedding() {
				s.retire()
			}
		}
	}()
	err := conns.AcceptAll(l, s.accept)
	if s.stopping.Err() != nil {
		return nil
	}
	return err
}

func (s *Server) accept(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Err() != nil {
		conn.Close()
		return
	}
	if c := conns.Of(conn.LocalAddr()); c != nil && c.Spare {
		time.AfterFunc(spareLife, func() { conn.Close() })
	}
	if s.current == nil {
		g := &generation{
			server: s.newGRPCServer(), addr: conn.LocalAddr(),
			conns: make(chan net.Conn), closed: make(chan struct{}),
		}
		s.current = g
		s.living[g] = true
		s.tasks.Go(func() { _ = g.server.Serve(g) }) // its listener fails only when it stops
	}
	s.current.conns <- &handshakeConn{conn, context.AfterFunc(s.stopping, func() { conn.Close() })}
}

// retire asks the present clients to reconnect once their calls have finished.
func (s *Server) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.current; g != nil {
		s.current = nil
		s.tasks.Go(func() {
			g.server.GracefulStop()
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.living, g)
		})
	}
}

// Shutdown finishes the calls in flight, and cuts them off when ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	s.stop()
	s.retire()
	defer context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for g := range s.living {
			go g.server.Stop()
		}
	})()
	s.tasks.Wait()
}

// generation is one grpc.Server, and the listener that feeds it.
type generation struct {
	server *grpc.Server
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (g *generation) Addr() net.Addr { return g.addr }

func (g *generation) Accept() (net.Conn, error) {
	select {
	case conn := <-g.conns:
		return conn, nil
	case <-g.closed:
		return nil, net.ErrClosed
	}
}

func (g *generation) Close() error {
	g.once.Do(func() { close(g.closed) })
	return nil
}

// handshakeConn is closed if it is still shaking hands when the server stops.
// gRPC would wait for it before it drained or cut off any other, whatever the
// drain timeout.
type handshakeConn struct {
	net.Conn
	stopWatching func() bool
}

// SetDeadline sees the handshake end, well or badly: gRPC then clears the deadline.
func (c *handshakeConn) SetDeadline(t time.Time) error {
	if t.IsZero() {
		c.stopWatching()
	}
	return c.Conn.SetDeadline(t)
}

func (c *handshakeConn) Close() error {
	c.stopWatching()
	return c.Conn.Close()
}
