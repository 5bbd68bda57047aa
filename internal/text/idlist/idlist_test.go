package idlist

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/rows"
)

// read returns ID@LINE for each ID, !LINE for each bad line, -LINE for each NULL
// and ! for a fatal error, and then all the messages.
func read(t *testing.T, r io.Reader, column string) (items, messages string) {
	t.Helper()
	var c rows.Column
	if column != "" {
		var err error
		if c, err = rows.ParseColumn(column); err != nil {
			t.Fatal(err)
		}
	}
	var found, errs []string
	err := Each(r, c, decode.Parse, func(id decode.ID, line int64, bad error) error {
		switch {
		case bad == nil:
			found = append(found, fmt.Sprint(id, "@", line))
		case errors.Is(bad, ErrNull):
			found = append(found, fmt.Sprint("-", line))
		default:
			found, errs = append(found, fmt.Sprint("!", line)), append(errs, fmt.Sprintf("line %d: %v", line, bad))
		}
		return nil
	})
	if err != nil {
		found, errs = append(found, "!"), append(errs, err.Error())
	}
	return strings.Join(found, " "), strings.Join(errs, "\n")
}

func TestLists(t *testing.T) {
	for _, c := range []struct{ name, column, text, want, message string }{
		{"empty", "", "", "", ""},
		{"one byte", "", "7", "7@1", ""},
		{"no final newline", "", "11\n22", "11@1 22@2", ""},
		{"CRLF", "", "11\r\n\r\n22\r\n", "11@1 22@3", ""},
		{"CR", "", "11\r\r22\r", "11@1 22@3", ""},
		{"spaces and quotes", "", " \t\n  11\t\n\"22\"\n'33',\n\x1a", "11@2 22@3 33@4", ""},
		{"header", "", "\ufeff\"Order ID\"\n11\n", "11@2", ""},
		{"header in Latin-1", "", "N\xfamero\n11\n", "11@2", ""},
		{"header with a comma", "", "ID, internal\n11\n22\n", "11@2 22@3", ""},
		{"title", "", "Orders of March 2026\n\nid\n11\n", "11@4", ""},
		{"joined files", "", "\ufeffid\n11\n\ufeffID\n22\n", "11@2 22@4", ""},
		{"empty columns", "", "id;;\n11;;\n;;\n22;;\n", "11@2 22@4", ""},
		{"comment", "", "# from the replica\n11\n#N/A\n", "11@2 !3", "#N/A"},
		{"psql", "", " id \n----\n 11\n 22\n(2 rows)\n\n", "11@3 22@4", ""},
		{"mysql", "", "+----+\n| id |\n+----+\n| 11 |\n+----+\n1 row in set (0.00 sec)\n", "11@4", ""},
		{"bad line", "", "11\nabc\n22\n", "11@1 !2 22@3", `line 2: "abc" is not`},
		{"only a word", "", "abc\n", "!1", `line 1: "abc" is not`},
		{"two words", "", "abc\ndef\n11\n", "!2 11@3", "def"},
		{"damaged first ID", "", "f47ac10b-58cc-4372-a567-0e02b2c3d47\n11\n", "!1 11@2", "not a UUID"},
		{"first ID is NULL", "", "NULL\n11\n", "-1 11@2", ""},
		{"spreadsheet", "", "id\n1,54182E+18\n1,54183E+18\n11\n", "!2 !3 11@4", "already lost"},
		{"table as a list", "", "id,name\n11,a\n22,b\n", "!", `2 columns ("id", "name"); choose one with --column`},
		{"gzip", "", "\x1f\x8b\x08\x00\x00", "!", "unpack an archive"},
		{"workbook", "id", "PK\x03\x04\x14\x00", "!", "save a workbook as CSV"},

		{"by name", "order_id", "name,Order ID\na,11\n\"b, c\",\"22\"\n", "11@2 22@3", ""},
		{"by number", "2", "a,11\nb,22\n", "11@1 22@2", ""},
		{"by number with a header", "2", "name\tid\na, b\t11\n\t22\n", "11@2 22@3", ""},
		{"semicolons", "id", "sep=;\ntotal;id\n1,50;11\n2,75;22\n", "11@3 22@4", ""},
		{"titles", "id", "Orders,,\nMarch,,\n,,\nn,id,x\n1,11,\n", "11@5", ""},
		{"titles and a number", "2", "Orders of March\n\nn,id\n1,11\n", "11@4", ""},
		{"total row", "id", "n,id,sum\na,11,5\nTotal,,5\n", "11@2 -3", ""},
		{"Markdown", "id", "```text\n| n | id |\n|:--|--:|\n| 1 | 11 |\n```\n", "11@4", ""},
		{"one column", "id", "id\n11\n", "11@2", ""},
		{"header alone", "id", "id,name\n", "", ""},
		{"empty table", "id", "\n", "", ""},
		{"joined tables", "id", "n,id\n1,11\n\ufeffn,id\n2,22\n", "11@2 22@4", ""},
		{"psql table", "id", " n | id\n---+----\n 1 | 11\n(1 row)\n", "11@3", ""},
		{"mysql table", "2", "+---+----+\n| n | id |\n+---+----+\n| 1 | 11 |\n+---+----+\n", "11@4", ""},
		{"line breaks in a cell", "id", "note,id\n\"a\r\n\r\n9,99\r\n\"\"b\"\"\",11\nc,22\n", "11@2 22@6", ""},
		{"stray quote", "id", "note,id\n\"a,11\nb,22\n\"c\",33\n", "!2 22@3 33@4", "line 2: a quote is not closed"},
		{"stray quote after the ID", "id", "id,note\n11,\"a\n22,b\n", "!2 22@3", "a quote is not closed"},
		{"quotes within a text", "id", "id,note\n11,\"Best\" shop\n\"22\" ,b\n=\"33\",\"c, d\"\n", "11@2 22@3 33@4", ""},
		{"inches", "id", "size,id\n3\" nail,11\n5\" nail,22\n", "11@2 22@3", ""},
		{"shifted row", "id", "name,id\na,7,11\nb,22\n", "!2 22@3", "3 columns and the table 2"},
		{"shifted row by number", "2", "name,id\na,7,11\nb,22\n", "!2 22@3", "3 columns and the table 2"},
		{"shifted row under two words", "2", "name,Order ID\na,7,11\nb,22\n", "!2 22@3", "3 columns and the table 2"},
		{"shifted first row is no header", "2", "name,Order ID\nLi, Bo,1541815603606036480\nb,22\n", "!2 22@3", "3 columns"},
		{"years in the header", "1", "id,2025,2026\n11,3,4\n", "11@2", ""},
		{"decimal comma by number", "1", "id\n1,54182E+18\n22\n", "!2 22@3", "already lost"},
		{"title narrower than the header", "1", "Orders of March, final\nid,a,b\n11,x,y\n", "11@3", ""},
		{"title and no header", "1", "Orders of March\n11,x\n22,y\n", "!2 !3", "11,x"},
		{"bars and an empty first cell", "id", "note|id|n\na|11|3\n|22|4\n", "11@2 22@3", ""},
		{"bars and an empty first column", "2", "|11|3\n|22|4\n", "11@1 22@2", ""},
		{"tight Markdown", "2", "|n|id|\n|--|--|\n|1|11|\n||22|\n", "11@3 22@4", ""},
		{"short row", "id", "name,id\na\nb,\nc,22\n", "!2 -3 22@4", "line 2: the row has 1 columns"},
		{"row without an earlier cell", "id", "name,id,total\n1541815603606036480,5\nb,22,6\n", "!2 22@3", "out of place"},
		{"row without its last cell", "id", "parent,id,note\n7,11\n1541815603606036480,1541815603606036481\n", "!2 !3", "out of place"},
		{"shifted row among short IDs", "id", "name,id,total\n7,5\nb,22,6\n", "!2 22@3", "out of place"},
		{"shifted row without a header", "2", "a,11\nb,7,22\n", "11@1 !2", "out of place"},
		{"row like a comment", "id", "name,id\n# 1 hit,11\n# a,7,22\n# the end\n", "11@2 !3", "out of place"},
		{"first row like a comment", "2", "# 1 hit,11\nb,22\n", "11@1 22@2", ""},
		{"row above the header", "id", "a,11\nname,id\nb,22\n", "!", "line 1 looks like a row"},
		{"first line with a number", "", "id: 1234\n11\n", "!1 11@2", "id: 1234"},
		{"first line with a year", "", "id=2026\n11\n", "!1 11@2", "id=2026"},
		{"log", "", "msg=made id=129791953081090705\n", "!1", "among other text"},
		{"redis-cli", "", " 1) \"11\"\n2) (nil)\n10) (integer) 22\n", "11@1 -2 22@3", ""},
		{"box", "", "┌────┐\n│ id │\n├────┤\n│ 11 │\n└────┘\n", "11@4", ""},
		{"box of two", "id", "┌─────┬────┐\n│  n  │ id │\n├─────┼────┤\n│ a|7 │ 11 │\n└─────┴────┘\n", "11@4", ""},
		{"quotes in psql", "id", " id | t\n----+----\n 11 | \"a\n 22 | b\n 33 | c\"\n", "11@3 22@4 33@5", ""},
		{"line break and NULL in psql", "id", " id | t\n----+---\n 11 | a+\n    | b\n    | c\n", "11@3 -5", ""},
		{"quotes in a TSV", "id", "id\tt\n11\t\"a\n22\tb\n33\tc\"\n", "11@2 22@3 33@4", ""},
		{"line break in a TSV", "id", "id\tt\n11\t\"a\n7\"\n33\tc\n", "11@2 33@4", ""},
		{"quotes in a CSV that has no quoting", "id", "id,t\n11,\"a\n22,b\n33,c\"\n", "!2", "3 rows with stray quotes"},
		{"bar in mysql", "id", "+--------+----+\n| t      | id |\n+--------+----+\n| 上 | 2 | 11 |\n| a | 2 | 22 |\n", "11@4 !5", "out of place"},
		{"binary", "", "\x7fELF\x02\x00\n7\n8\n", "!", "not text"},

		{"JSON Lines", "n", "{\"n\":\"11\",\"x\":{\"n\":7}}\r\n\r\n{\"n\":null}\n{\"m\":1}\n{\"N\":1541815603606036481}", "11@1 -3 !4 1541815603606036481@5", `has "m"`},
		{"JSON array", "", "\n[\n 11,\n \"22\"\n]\n", "11@3 22@4", ""},
		{"JSON objects", "", `[{"id":11},{"id":22}]`, "11@1 22@1", ""},
		{"JSON path", "data.user.id", `{"id":7,"data":[{"user":{"id":11}},{"user":null}]}`, "11@1 -1", ""},
		{"the service's reply", "", `{"ids":["11","22"]}`, "11@1 22@1", ""},
		{"MongoDB", "n", `{"_id":{"$oid":"65e7270d1c9d440000a1b2c3"},"n":{"$numberLong":"11"}}`, "11@1", ""},
		{"JSON by number", "2", `{"ids":["11","22","33"]}`, "!", "name of a field"},
		{"JSON cut short", "", `{"ids":["11","22"`, "11@1 22@1 !", "unexpected EOF"},
		{"JSON rows as arrays", "", `[[11,7]]`, "!", "array within an array"},
		{"JSON in a TSV", "2", "{\"a\":1}\t11\n", "11@1", ""},
		{"UUID in braces", "", "{017f22e2-79b0-7cc3-98c4-dc0c0c07398f}", "017f22e2-79b0-7cc3-98c4-dc0c0c07398f@1", ""},

		{"line break in the header", "id", "\"long\nname\",id\na,11\n", "11@3", ""},
		{"line break in the first row", "2", "\"a\nb\",11\nc,22\n", "11@1 22@3", ""},
		{"JSON under a comment", "id", "# export\n{\"id\":11}\n", "!", "line 2 starts JSON"},
		{"unknown column", "id", "name,total\na,11\n", "!", `no column is named "id"; line 1 has "name", "total"`},
		{"ambiguous column", "id", "id,ID\n11,22\n", "!", "columns 1 and 2"},
	} {
		for _, r := range []io.Reader{strings.NewReader(c.text), iotest.OneByteReader(strings.NewReader(c.text)), iotest.DataErrReader(strings.NewReader(c.text))} {
			if got, messages := read(t, r, c.column); got != c.want || !strings.Contains(messages, c.message) {
				t.Errorf("%s: got %q (%s), want %q (%s)", c.name, got, messages, c.want, c.message)
				break
			}
		}
	}
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	for _, e := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		text, err := e.NewEncoder().String("11\r\n22\r\n")
		if err != nil {
			t.Fatal(err)
		}
		for _, column := range []string{"", "id", "2"} {
			got, messages := read(t, strings.NewReader(text), column)
			if got != "!" || !strings.Contains(messages, "save text as UTF-8") {
				t.Errorf("%v, column %q: got %q (%s)", e, column, got, messages)
			}
		}
	}
}

func TestEncodings(t *testing.T) {
	for _, e := range []encoding.Encoding{
		unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		text, err := e.NewEncoder().String("name\tnúmero\r\n上\t11\r\nb\t22\r\n")
		if err != nil {
			t.Fatal(err)
		}
		if got, messages := read(t, iotest.OneByteReader(strings.NewReader(text)), "NÚMERO"); got != "11@2 22@3" {
			t.Errorf("%v: got %q (%s)", e, got, messages)
		}
	}
}

// repeated is an endless stream.
type repeated struct {
	text string
	read int
}

func (r *repeated) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = r.text[(r.read+i)%len(r.text)]
	}
	r.read += len(p)
	return len(p), nil
}

func TestLongLines(t *testing.T) {
	longest := strings.Repeat(" ", rows.MaxLineLen-2) + "22"
	got, messages := read(t, strings.NewReader("11\n"+longest+"\n "+longest+"\n33\n"), "")
	if got != "11@1 22@2 !" || !strings.Contains(messages, "line 3 is longer than the limit") {
		t.Errorf("got %q (%s)", got, messages)
	}
	endless := &repeated{text: "1"}
	err := Each(endless, rows.Column{}, decode.Parse, func(_ decode.ID, _ int64, bad error) error { return bad })
	if err == nil || !strings.Contains(err.Error(), "limit") || endless.read > 2*rows.MaxLineLen {
		t.Errorf("an endless line: %v after %d bytes", err, endless.read)
	}
	if got, messages := read(t, io.MultiReader(strings.NewReader(`["`), &repeated{text: "1"}), ""); got != "!" || !strings.Contains(messages, "limit") {
		t.Errorf("an endless string: %q (%s)", got, messages)
	}
	const padded = `"11"                                                            ,`
	if got, messages := read(t, strings.NewReader("["+strings.Repeat(padded, 20000)+"22]"), ""); got != strings.Repeat("11@1 ", 20000)+"22@1" {
		t.Errorf("JSON on one long line: %.50q (%s)", got, messages)
	}
	if got, messages := read(t, &repeated{text: "\x00"}, ""); got != "!" {
		t.Errorf("endless zeros: %q (%s)", got, messages)
	}
}

func TestAListAllocatesNothing(t *testing.T) {
	const count = 20000
	text := strings.Repeat("1541815603606036480\r\n", count)
	allocations := testing.AllocsPerRun(1, func() {
		stopAtBad := func(_ decode.ID, _ int64, bad error) error { return bad }
		if err := Each(strings.NewReader(text), rows.Column{}, decode.Parse, stopAtBad); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > count/20 {
		t.Errorf("%v allocations in %d lines", allocations, count)
	}
}

func TestAnOpenQuoteCostsOnlyItsOwnRow(t *testing.T) {
	const row = "22,a text of some length\n"
	count := 2 * rows.MaxLineLen / len(row)
	got, messages := read(t, strings.NewReader("id,note\n11,\"a\n"+strings.Repeat(row, count)), "id")
	if !strings.HasPrefix(got, "!2 22@3 ") || strings.Count(got, "22@") != count {
		t.Errorf("got %.50q (%.200s)", got, messages)
	}
}

func TestReadErrorIsNoShortID(t *testing.T) {
	r := io.MultiReader(strings.NewReader("11111\n222"), iotest.ErrReader(errors.New("disk fault")))
	if got, messages := read(t, r, ""); got != "11111@1 !" || messages != "disk fault" {
		t.Errorf("got %q (%s)", got, messages)
	}
}

// TestAgainstCSVWriter reads back what encoding/csv writes, across many buffers.
func TestAgainstCSVWriter(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	noise := func() string {
		const alphabet = "ab1 \n\",;|#" // a tab and a line break in one row of a TSV are refused
		text := make([]byte, random.IntN(30))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	for _, delimiter := range ",;\t" {
		var file bytes.Buffer
		w := csv.NewWriter(&file)
		w.Comma, w.UseCRLF = delimiter, delimiter == ';'
		table, want, line := [][]string{{"before", "id", "after"}}, []string{}, 2
		for i := range 4000 {
			row := []string{noise(), fmt.Sprint(10000 + i), noise()}
			table, want = append(table, row), append(want, fmt.Sprint(10000+i, "@", line))
			line += 1 + strings.Count(row[0]+row[2], "\n")
		}
		if err := w.WriteAll(table); err != nil {
			t.Fatal(err)
		}
		if got, messages := read(t, &file, "id"); got != strings.Join(want, " ") {
			t.Errorf("delimiter %q: the IDs differ: %.200s (%.500s)", delimiter, got, messages)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add("id\r\n11\n", uint8(0))
	f.Add("a,id\n\"x\ny\",11\n\"", uint8(1))
	f.Add("\xff\xfe1\x00\n\x00", uint8(2))
	f.Add("\x00\n\x001", uint8(0))
	f.Fuzz(func(t *testing.T, text string, mode uint8) {
		column := []string{"", "id", "2"}[mode%3]
		if strings.Contains(text, "\ufeff") {
			return // In JSON, whether one is noticed depends on the size of the reads
		}
		whole, _ := read(t, strings.NewReader(text), column)
		inPieces, _ := read(t, iotest.OneByteReader(strings.NewReader(text)), column)
		if whole != inPieces {
			t.Errorf("read whole: %s; byte by byte: %s", whole, inPieces)
		}
	})
}
