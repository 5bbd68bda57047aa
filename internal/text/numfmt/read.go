package numfmt

import (
	"regexp"
	"strconv"
	"strings"
)

// Reader takes the numbers of one format apart. It is safe for concurrent use.
type Reader struct {
	expr *regexp.Regexp
	// groups has the kind of each group of expr.
	groups []kind
}

// Reader returns the inverse of [Format.Render].
func (f *Format) Reader() *Reader {
	var r Reader
	var expr strings.Builder
	for _, p := range f.parts {
		switch p.kind {
		case literal:
			expr.WriteString(regexp.QuoteMeta(p.text))
			continue
		case number:
			expr.WriteString(`(\d+)`)
		case scope:
			expr.WriteString(`(.+)`)
		default:
			expr.WriteString(`(\d{` + strconv.Itoa(p.width) + `})`)
		}
		r.groups = append(r.groups, p.kind)
	}
	r.expr = regexp.MustCompile("^" + expr.String() + "$") // It holds only quoted text and the groups above.
	return &r
}

// Read returns the series and the number of a text, or false if the text does not fit the format. It accepts any
// padding, so that an audit sees INV-7 and INV-007 as one number. It does not check that the date exists.
func (r *Reader) Read(text string) (s Series, n int64, ok bool) {
	match := r.expr.FindStringSubmatch(text)
	if match == nil {
		return Series{}, 0, false
	}
	for i, group := range match[1:] {
		switch r.groups[i] {
		case number:
			var err error
			if n, err = strconv.ParseInt(group, 10, 64); err != nil {
				return Series{}, 0, false
			}
		case scope:
			s.Scope = group
		default:
			s.Date += group
		}
	}
	return s, n, true
}
