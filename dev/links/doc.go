// Package links checks that every link between the manual's pages leads to a
// file, and to a heading if it names one.
package links
