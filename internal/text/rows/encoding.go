package rows

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// notText maps the first bytes of files that people mistake for text to advice.
var notText = [...]struct{ magic, advice string }{
	{"\x1f\x8b", "it is compressed; pipe it through gzip -dc"},
	{"\x28\xb5\x2f\xfd", "it is compressed; pipe it through zstd -dc"},
	{"\xfd7zXZ", "it is compressed; pipe it through xz -dc"},
	{"PK\x03\x04", "it is a workbook or a zip archive; save it as CSV or unpack it"},
	{"\xd0\xcf\x11\xe0", "it is a workbook; save it as CSV"},
}

// asText returns r in UTF-8, with every line ending turned into a line feed.
// Legacy encodings pass through, since they agree with it on every ID.
func asText(r io.Reader) (io.Reader, error) {
	head, err := readHead(r)
	switch {
	case err == nil:
		r = io.MultiReader(bytes.NewReader(head), r)
	case errors.Is(err, io.EOF):
		r = bytes.NewReader(head)
	default:
		return nil, err
	}
	for _, kind := range notText {
		if bytes.HasPrefix(head, []byte(kind.magic)) {
			return nil, errors.New("not a text file: " + kind.advice)
		}
	}
	if wide := wideEncoding(head); wide != nil {
		r = wide.NewDecoder().Reader(r)
	}
	return &lineFeeds{r: r}, nil
}

// readHead reads enough to tell the encoding. It stops short after a line of
// plain text, which must not have to wait for the next to be typed.
func readHead(r io.Reader) (head []byte, err error) {
	buf := make([]byte, len("\xfd7zXZ"))
	for len(head) < len(buf) && err == nil {
		if len(head) > 1 && head[len(head)-1] == '\n' && bytes.IndexByte(head, 0) < 0 {
			break
		}
		var n int
		n, err = r.Read(buf[len(head):])
		head = buf[:len(head)+n]
	}
	return head, err
}

// wideEncoding recognises UTF-16 and UTF-32 by the byte-order mark, and UTF-16
// also by the zero halves of its first two characters.
func wideEncoding(head []byte) encoding.Encoding {
	var zeros [4]bool
	for i := range min(len(head), len(zeros)) {
		zeros[i] = head[i] == 0
	}
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(head, []byte("\x00\x00\xfe\xff")):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case bytes.HasPrefix(head, []byte("\xff\xfe")), zeros == [4]bool{false, true, false, true}:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(head, []byte("\xfe\xff")), zeros == [4]bool{true, false, true, false}:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

var errBinary = errors.New("not a text file: it has NUL bytes and other binary data, so the rest is not read; " + exportAdvice)

// isBinary lets a stray NUL in a text pass. Of random bytes, one in nine is a
// control character.
func isBinary(data []byte) bool {
	if bytes.IndexByte(data, 0) < 0 {
		return false
	}
	controls := 0
	for _, c := range data {
		if c < ' ' && c != '\t' && c != '\n' && c != '\r' {
			controls++
		}
	}
	return controls > len(data)/20
}

// lineFeeds turns CRLF and a lone CR into LF, and stops at binary data.
type lineFeeds struct {
	r       io.Reader
	afterCR bool
}

func (l *lineFeeds) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if isBinary(p[:n]) {
		return 0, errBinary
	}
	rest, out := p[:n], 0
	for len(rest) > 0 {
		if l.afterCR && rest[0] == '\n' {
			rest = rest[1:]
		}
		var before []byte
		before, rest, l.afterCR = bytes.Cut(rest, []byte("\r"))
		if len(before) == n {
			return n, err
		}
		out += copy(p[out:], before)
		if l.afterCR {
			p[out] = '\n'
			out++
		}
	}
	return out, err
}
