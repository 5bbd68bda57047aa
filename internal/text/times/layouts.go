package times

// Order says whether the day or the month comes first in a date such as 01/02/2024.
type Order string

// The orders. The empty Order reads only dates that leave no doubt.
const (
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
)

// dateLayout is a layout for package time, and the orders under which it applies.
type dateLayout struct {
	layout string
	when   []Order // nil means always
}

var (
	dayFirst   = []Order{DayFirst}
	monthFirst = []Order{MonthFirst}
	// No country writes the month first with full stops, so those need no order.
	unlessMonthFirst = []Order{DayFirst, ""}
)

// A time is a date, then perhaps a clock, then perhaps a zone. Each part is read with the first layout that fits.
// Package time takes one or two digits for "1" and "2", names in any letter case, and a fraction after any seconds.
// A year of two digits is from 1969 to 2068.
var (
	dateLayouts = []dateLayout{
		{"2006-1-2", nil}, {"2006/1/2", nil}, {"2006.1.2", nil}, {"2006. 1. 2.", nil},
		{"20060102", nil}, {"20060102150405", nil},

		{"2.1.2006", unlessMonthFirst}, {"2. 1. 2006", unlessMonthFirst}, {"2.1.06", unlessMonthFirst},
		{"2/1/2006", dayFirst}, {"2-1-2006", dayFirst}, {"2/1/06", dayFirst}, {"2-1-06", dayFirst},
		{"1/2/2006", monthFirst}, {"1-2-2006", monthFirst}, {"1/2/06", monthFirst}, {"1-2-06", monthFirst},
		{"1.2.2006", monthFirst}, {"1.2.06", monthFirst},

		{"2-Jan-2006", nil}, {"2-Jan-06", nil}, // Oracle and spreadsheets
		{"2 Jan 2006", nil}, {"2 January 2006", nil}, {"2. January 2006", nil}, {"2/Jan/2006", nil}, {"2Jan2006", nil},
		{"Jan 2, 2006", nil}, {"January 2, 2006", nil}, {"Jan 2 2006", nil}, {"January 2 2006", nil},
		{"2006-Jan-2", nil}, {"2006 Jan 2", nil},
		{"Mon, 2 Jan 2006", nil}, {"Mon Jan 2 2006", nil}, // HTTP and JavaScript
		{"Monday, January 2, 2006", nil}, {"Monday, 2 January 2006", nil},
	}

	clockLayouts = []string{
		"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM",
		"15.04.05", "3.04.05 PM", // Oracle
		"150405",
	}

	offsetLayouts = []string{"-07:00", "-07", "-0700", "-07:00:00"}
)
