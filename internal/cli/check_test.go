package cli

import (
	"strings"
	"testing"
)

// reports demands status 1 with no message, and output that starts so.
func (r result) reports(want string) {
	r.t.Helper()
	if r.status != 1 || r.stderr != "" || !strings.HasPrefix(r.stdout, want) {
		r.t.Errorf("firn %s: status %d:\n%s%s\nwant\n%s", r.line, r.status, r.stdout, r.stderr, want)
	}
}

func TestCheckNeverPassesWhatItDidNotRead(t *testing.T) {
	sandbox(t)
	for _, c := range []struct{ stdin, args, says string }{
		{"", "", "holds no IDs"},
		{"id,name\n", "--column id", "holds no IDs"},
		{"id\nNULL\n", "--allow-empty", "only NULLs"},
		{"id,name\n1,a\n1,b\n", "", "--column"},
		{"id,name\n1,a\n1,b\n", "--column ref", "no column"},
		{"1\n2x\n", "--gaps", "line 2"},
	} {
		r := run(t, c.stdin, "check "+c.args).fails(1, c.says)
		if strings.Contains(r.stdout, "none") || !strings.Contains(r.stdout, "unknown, because not everything") {
			t.Errorf("%q with %s gave\n%s", c.stdin, c.args, r.stdout)
		}
	}
	run(t, "id,name\n", "check --column id --allow-empty").prints("checked     0 IDs\nduplicates  none\n")
	run(t, uuidV7, "check --gaps").reports("checked     1 ID\nduplicates  none\nmissing     unknown")
}

func TestPaddedDigitsAreDecimal(t *testing.T) {
	sandbox(t)
	run(t, "id\n0000000000010\n32\n0000000001256\n1256\n", "check --column id --gaps").reports(`11 to 31 are missing (21 numbers)
33 to 1255 are missing (1,223 numbers)
1256 stands 2 times: stdin:4 stdin:5

checked     4 IDs
duplicates  1 ID, with 1 repeat
`)
}

func TestCheckFormattedNumbers(t *testing.T) {
	sandbox(t)
	const invoices = "name\nINV/2026/0001\nINV/2026/0002\nINV/2026/0002\nINV/2026/0005\n"
	for _, args := range []string{"--column name", "", "--format INV/{YYYY}/{N:4}", "--format {scope}/{FY}/{N:4}"} {
		run(t, invoices, "check --gaps "+args).reports(`INV/2026/0002 stands 2 times: stdin:3 stdin:4
INV/2026/0003 to INV/2026/0004 are missing (2 numbers)

checked     4 IDs
duplicates  1 ID, with 1 repeat
missing     2 numbers, in 1 gap
series      INV/2026/0001 to INV/2026/0005
`)
	}
	run(t, "ORD-2026-12-29-99\nacme-1\nORD-2026-12-29-100\nacme-2\n", "check --gaps").prints(
		`ORD-2026-12-29-99 is the first of its series in the input

checked     4 IDs
duplicates  none
missing     none
series      ORD-2026-12-29-99 to ORD-2026-12-29-100
series      acme-1 to acme-2
`)
	run(t, "A-007\nA-7\n", "check").reports("A-7 stands 2 times")
	run(t, "acme-1\nACME-1\n", "check").fails(1, "differ only in letter case")
	run(t, "acme-1\nACME-1\n", "check --format {scope}-{N}").mentions("duplicates  none")
	run(t, "acme-1\nacme/2\n", "check --format {scope}-{N}").fails(1, `line 2: "acme/2" does not fit the format`)

	const yearLast = "0001/2026\n0003/2026\n0001/2027\n0002/2027\n"
	run(t, yearLast, "check --gaps").fails(1, "give --format")
	run(t, yearLast, "check --gaps --format {N:4}/{YYYY}").reports("0002/2026 is missing\n\n")
	// A UUID that has lost a digit is not the number 44665544000 of a series.
	run(t, "550e8400-e29b-41d4-a716-44665544000\n", "check").fails(1, "not a UUID")
}

func TestCheckPublicIDsAcrossKeys(t *testing.T) {
	sandbox(t)
	old, fresh := run(t, "", "public keygen").ok(), run(t, "", "public keygen --number 2").ok()
	writeFile(t, "old", old)
	writeFile(t, "both", fresh+old)
	list := run(t, "", "public encode --key-file old --prefix ord 7 8").ok() +
		strings.ToUpper(run(t, "", "public encode --key-file both --prefix ord 7").ok())
	run(t, list, "check --key-file both").reports("7 stands 2 times: stdin:1 stdin:3\n")
	run(t, list, "check").fails(1, "give --key-file")
}
