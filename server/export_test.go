package server

import "time"

const MaxBulkStreams = maxBulkStreams

func WithStallTimeout(d time.Duration) func(*Server) {
	return func(s *Server) { s.stallTimeout = d }
}

// Routes returns each route's methods by its path.
func (s *Server) Routes() map[string][]string {
	methods := map[string][]string{}
	for _, r := range s.routes() {
		methods[r.path] = r.methods
	}
	return methods
}
