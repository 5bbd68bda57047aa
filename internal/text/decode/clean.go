package decode

import (
	"bytes"
	"unicode"

	"github.com/firnid/firn/internal/text/ascii"
)

// quotePairs are what shells, SQL, spreadsheets and word processors put
// round a value.
var quotePairs = [...][2]string{
	{`"`, `"`}, {`'`, `'`}, {"`", "`"}, {`="`, `"`}, {"“", "”"}, {"‘", "’"}, {"„", "“"},
	{`'`, ""}, // a spreadsheet's mark for "keep this as text"
}

// Clean strips the spaces, invisible marks and quotes round a value.
func Clean(text []byte) []byte {
	// A CSV may quote a value that has quotes of its own.
	for range 3 {
		if n := len(text); n > 0 && ascii.IsAlnum(text[0]) && ascii.IsAlnum(text[n-1]) {
			return text
		}
		text = unquote(TrimSpace(text))
	}
	return TrimSpace(text)
}

func unquote(text []byte) []byte {
	for _, pair := range quotePairs {
		if inner, ok := bytes.CutPrefix(text, []byte(pair[0])); ok {
			if inner, ok = bytes.CutSuffix(inner, []byte(pair[1])); ok {
				return inner
			}
		}
	}
	return text
}

// TrimSpace strips spaces of every kind, byte-order and direction marks, and
// DOS's end-of-file mark.
func TrimSpace(text []byte) []byte {
	return bytes.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || r == 0x1a || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
	})
}
