// Package surface has the test that keeps the exported Go API compatible.
// testdata holds that API as export data, without positions.
package surface
