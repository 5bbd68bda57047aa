// Package interop tests the service and its client with unmodified libraries
// that the main module does not require.
package interop
