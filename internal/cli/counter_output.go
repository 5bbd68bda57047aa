package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/text/human"
)

type counterJSON struct {
	Name    string `json:"name"`
	Next    string `json:"next,omitempty"`
	Strict  bool   `json:"strict,omitempty"`
	Retired bool   `json:"retired,omitempty"`
	Keys    *int   `json:"keys,omitempty"`
	MaxKeys int    `json:"max_keys,omitempty"`
	Error   string `json:"error,omitempty"`
}

func describeCounter(c counter.Info) counterJSON {
	if c.Err != nil {
		return counterJSON{Name: c.Name, Error: c.Err.Error()}
	}
	object := counterJSON{Name: c.Name, Next: strconv.FormatInt(c.Next, 10), Strict: c.Strict, Retired: c.Retired, MaxKeys: c.MaxKeys}
	if c.MaxKeys > 0 {
		object.Keys = &c.Keys
	}
	return object
}

func (c counterJSON) notes() string {
	var notes []string
	if c.Keys != nil {
		notes = append(notes, fmt.Sprintf("family with %s of %s", human.Grouped(*c.Keys), plural(int64(c.MaxKeys), "key")))
	}
	if c.Strict {
		notes = append(notes, "strict")
	}
	if c.Retired {
		notes = append(notes, "retired")
	}
	return strings.Join(notes, ", ")
}

func (a *app) printCounters(counters []counter.Info, asJSON bool) error {
	objects := make([]counterJSON, len(counters))
	for i, c := range counters {
		objects[i] = describeCounter(c)
	}
	if asJSON {
		return printJSON(a.stdout, objects...)
	}
	// Scripts read two columns, so the third is there only if it says something.
	columns := 2
	if slices.ContainsFunc(objects, func(c counterJSON) bool { return c.notes() != "" }) {
		columns = 3
	}
	t := table{[]string{"NAME", "NEXT", "NOTES"}[:columns]}
	for _, c := range objects {
		t.add([]string{c.Name, c.Next + c.Error, cmp.Or(c.notes(), "-")}[:columns]...)
	}
	return t.print(a.stdout)
}
