package cli

import (
	"cmp"
	"slices"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/text/report"
)

func (a *app) printCounters(counters []counter.Info, asJSON bool) error {
	objects := report.Counters(counters)
	if asJSON {
		return printJSON(a.stdout, objects...)
	}
	// Scripts read two columns, so the third is there only if it says something.
	columns := 2
	if slices.ContainsFunc(objects, func(c report.Counter) bool { return c.Notes() != "" }) {
		columns = 3
	}
	t := table{[]string{"NAME", "NEXT", "NOTES"}[:columns]}
	for _, c := range objects {
		t.add([]string{c.Name, c.Next + c.Error, cmp.Or(c.Notes(), "-")}[:columns]...)
	}
	return t.print(a.stdout)
}
