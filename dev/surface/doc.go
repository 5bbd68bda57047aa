// Package surface has the test that keeps the exported Go API compatible.
// testdata holds that API as export data, without positions: first is the first
// release's and never changes, and current is today's, which -update writes.
package surface
