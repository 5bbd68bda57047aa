package server

import (
	"time"

	"github.com/firnid/firn/internal/service/grpcapi"
)

const MaxBulkStreams = grpcapi.MaxStreams

func WithStallTimeout(d time.Duration) func(*Server) {
	return func(s *Server) { s.policy.Stall = d }
}

func (s *Server) Routes() map[string][]string { return s.http.Routes() }

// WithDefaultTimeouts replaces the defaults of IdleTimeout and MaxConnectionAge.
func WithDefaultTimeouts(d time.Duration) func(*Server) {
	return func(s *Server) { s.policy.IdleTimeout, s.policy.MaxAge = d, d }
}
