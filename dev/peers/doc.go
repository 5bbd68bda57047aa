// Package peers has the tests that run Firn beside other ID generators.
package peers
