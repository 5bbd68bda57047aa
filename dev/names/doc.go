// Package names holds the code to names.txt, the list of Go names that the
// manual shows. Users' programs rely on those, so one leaves the list only
// along with an upgrade step in the changelog. Other names may change freely.
package names
