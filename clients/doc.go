// Package clients holds the ID service's clients for TypeScript, Python and
// Java. Its only Go code is their tests: one list of scenarios, which runs
// against each of them and the Go client with real servers.
package clients
