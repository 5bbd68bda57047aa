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
)

// read returns ID@LINE for each ID, !LINE for each bad line and ! for a fatal
// error, and then all the messages.
func read(t *testing.T, r io.Reader, column string) (items, messages string) {
	t.Helper()
	var c Column
	if column != "" {
		var err error
		if c, err = ParseColumn(column); err != nil {
			t.Fatal(err)
		}
	}
	var found, errs []string
	for list := NewReader(r, c, decode.Parse); ; {
		id, err := list.Next()
		if err == nil {
			found = append(found, fmt.Sprint(id, "@", list.Line()))
			continue
		}
		if bad, ok := errors.AsType[*LineError](err); ok {
			found, errs = append(found, fmt.Sprint("!", bad.Line)), append(errs, err.Error())
			continue
		}
		if !errors.Is(err, io.EOF) {
			found, errs = append(found, "!"), append(errs, err.Error())
		}
		return strings.Join(found, " "), strings.Join(errs, "\n")
	}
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
		{"first ID is NULL", "", "NULL\n11\n", "!1 11@2", "NULL"},
		{"spreadsheet", "", "id\n1,54182E+18\n1,54183E+18\n11\n", "!2 !3 11@4", "already lost"},
		{"table as a list", "", "id,name\n11,a\n22,b\n", "!", `2 columns ("id", "name"); choose one with --column`},
		{"gzip", "", "\x1f\x8b\x08\x00\x00", "!", "gzip -dc"},
		{"workbook", "id", "PK\x03\x04\x14\x00", "!", "save it as CSV"},

		{"by name", "order_id", "name,Order ID\na,11\n\"b, c\",\"22\"\n", "11@2 22@3", ""},
		{"by number", "2", "a,11\nb,22\n", "11@1 22@2", ""},
		{"by number with a header", "2", "name\tid\na, b\t11\n\t22\n", "11@2 22@3", ""},
		{"semicolons", "id", "sep=;\ntotal;id\n1,50;11\n2,75;22\n", "11@3 22@4", ""},
		{"titles", "id", "Orders,,\nMarch,,\n,,\nn,id,x\n1,11,\n", "11@5", ""},
		{"titles and a number", "2", "Orders of March\n\nn,id\n1,11\n", "11@4", ""},
		{"total row", "id", "n,id,sum\na,11,5\nTotal,,5\n", "11@2 !3", "column 2 is empty"},
		{"Markdown", "id", "```text\n| n | id |\n|:--|--:|\n| 1 | 11 |\n```\n", "11@4", ""},
		{"one column", "id", "id\n11\n", "11@2", ""},
		{"header alone", "id", "id,name\n", "", ""},
		{"empty table", "id", "\n", "", ""},
		{"joined tables", "id", "n,id\n1,11\n\ufeffn,id\n2,22\n", "11@2 22@4", ""},
		{"psql table", "id", " n | id\n---+----\n 1 | 11\n(1 row)\n", "11@3", ""},
		{"mysql table", "2", "+---+----+\n| n | id |\n+---+----+\n| 1 | 11 |\n+---+----+\n", "11@4", ""},
		{"line breaks in a cell", "id", "note,id\n\"a\r\n\r\n9,99\r\n\"\"b\"\"\",11\nc,22\n", "11@2 22@6", ""},
		{"stray quote", "id", "note,id\n\"a,11\nb,22\n\"c\",33\n", "!2 22@3 33@4", "line 2: a quote is not closed"},
		{"stray quote after the ID", "id", "id,note\n11,\"a\n22,b\n", "11@2 22@3", ""},
		{"inches", "id", "size,id\n3\" nail,11\n5\" nail,22\n", "11@2 22@3", ""},
		{"shifted row", "id", "name,id\na,7,11\nb,22\n", "!2 22@3", "3 columns and the header 2"},
		{"shifted row by number", "2", "name,id\na,7,11\nb,22\n", "!2 22@3", "3 columns and the header 2"},
		{"shifted row under two words", "2", "name,Order ID\na,7,11\nb,22\n", "!2 22@3", "3 columns and the header 2"},
		{"shifted first row is no header", "2", "name,Order ID\nLi, Bo,1541815603606036480\nb,22\n", "!2 22@3", "3 columns"},
		{"years in the header", "1", "id,2025,2026\n11,3,4\n", "11@2", ""},
		{"decimal comma by number", "1", "id\n1,54182E+18\n22\n", "!2 22@3", "2 columns and the header 1"},
		{"title narrower than the header", "1", "Orders of March, final\nid,a,b\n11,x,y\n", "11@3", ""},
		{"title and no header", "1", "Orders of March\n11,x\n22,y\n", "11@2 22@3", ""},
		{"bars and an empty first cell", "id", "note|id|n\na|11|3\n|22|4\n", "11@2 22@3", ""},
		{"bars and an empty first column", "2", "|11|3\n|22|4\n", "11@1 22@2", ""},
		{"tight Markdown", "2", "|n|id|\n|--|--|\n|1|11|\n||22|\n", "11@3 22@4", ""},
		{"short row", "id", "name,id\na\nb,\nc,22\n", "!2 !3 22@4", "line 3: column 2 is empty"},
		{"row without an earlier cell", "id", "name,id,total\n1541815603606036480,5\nb,22,6\n", "!2 22@3", "stands before column 2"},
		{"row without its last cell", "id", "parent,id,note\n7,11\n1541815603606036480,1541815603606036481\n", "11@2 1541815603606036481@3", ""},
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

func TestEncodings(t *testing.T) {
	for _, e := range []encoding.Encoding{
		unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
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
	longest := strings.Repeat(" ", MaxLineLen-2) + "22"
	if got, messages := read(t, strings.NewReader("11\n"+longest+"\n "+longest+"\n"+strings.Repeat(longest, 3)+"\n33\n"+longest+" "), ""); got != "11@1 22@2 !3 !4 33@5 !6" {
		t.Errorf("got %q (%s)", got, messages)
	}
	endless := &repeated{text: "1"}
	if _, err := NewReader(endless, Column{}, decode.Parse).Next(); !errors.Is(err, errLineTooLong) || endless.read > 2*MaxLineLen {
		t.Errorf("an endless line: %v after %d bytes", err, endless.read)
	}
	if got, messages := read(t, &repeated{text: "\x00"}, ""); got != "!" {
		t.Errorf("endless zeros: %q (%s)", got, messages)
	}
}

func TestStreamingAllocatesNothing(t *testing.T) {
	for text, column := range map[string]Column{"1541815603606036480\r\n": {}, "\"a\nb\",\"1541815603606036480\"\n": {number: 2}} {
		list := NewReader(&repeated{text: text}, column, decode.Parse)
		allocations := testing.AllocsPerRun(3, func() {
			for range 20000 {
				if _, err := list.Next(); err != nil {
					t.Fatal(err)
				}
			}
		})
		if allocations > 0 {
			t.Errorf("%q: %v allocations in 20,000 lines", text, allocations)
		}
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
		const alphabet = "ab1 \n\",;\t|#"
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
		rows, want, line := [][]string{{"before", "id", "after"}}, []string{}, 2
		for i := range 4000 {
			row := []string{noise(), fmt.Sprint(i), noise()}
			rows, want = append(rows, row), append(want, fmt.Sprint(i, "@", line))
			line += 1 + strings.Count(row[0]+row[2], "\n")
		}
		if err := w.WriteAll(rows); err != nil {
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
		whole, _ := read(t, strings.NewReader(text), column)
		inPieces, _ := read(t, iotest.OneByteReader(strings.NewReader(text)), column)
		if whole != inPieces {
			t.Errorf("read whole: %s; byte by byte: %s", whole, inPieces)
		}
	})
}
