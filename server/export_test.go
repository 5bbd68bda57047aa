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
