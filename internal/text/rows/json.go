package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/firnid/firn/internal/text/decode"
)

// jsonStart tells JSON from a UUID in braces, and from a log's "[time] ...".
var jsonStart = regexp.MustCompile(`^(\{\s*(["}]|$)|\[\s*(["{\[\]]|null|$|\d+\s*(,|\]\s*$|$)))`)

func isJSON(first []byte, column Column) bool {
	first = decode.TrimSpace(first)
	// A TSV without a header may have JSON in its first column.
	return jsonStart.Match(first) && (column.number == 0 || bytes.IndexByte(first, '\t') < 0)
}

// jsonReader walks the tokens that encoding/json finds, so that an array of any length takes little memory.
type jsonReader struct {
	*reader
	source  io.Reader
	decoder *json.Decoder
	// pending is what the decoder has been given and has not used. It starts at
	// offset, on the line after number.
	pending []byte
	offset  int64
}

func (in *reader) readJSON(column Column) error {
	if column.number > 0 {
		return errors.New("it is JSON, so give --column the name of a field")
	}
	j := &jsonReader{reader: in, source: in.unsplit()}
	j.decoder = json.NewDecoder(j)
	j.decoder.UseNumber()
	for {
		token, err := j.decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return j.explain(err)
		}
		if err := j.value(token, column.name, column.name == "", true); err != nil {
			return err
		}
	}
}

// Read feeds the decoder, and bounds what it may hold.
func (j *jsonReader) Read(p []byte) (int, error) {
	j.line() // It drops from pending what the decoder has used.
	if len(j.pending) > MaxLineLen {
		return 0, fmt.Errorf("a value is longer than the limit of %d bytes", MaxLineLen)
	}
	n, err := j.source.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], byteOrderMark, []byte("   ")))
	j.pending = append(j.pending, p[:n]...)
	return n, err
}

// line returns the line that the decoder has reached.
func (j *jsonReader) line() int64 {
	used := j.decoder.InputOffset() - j.offset
	j.number += int64(bytes.Count(j.pending[:used], []byte("\n")))
	j.pending, j.offset = j.pending[used:], j.offset+used
	return j.number + 1
}

func (j *jsonReader) explain(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("the JSON cannot be read past line %d: %w", j.line(), err)
}

func (j *jsonReader) token() (json.Token, error) {
	token, err := j.decoder.Token()
	if err != nil {
		return nil, j.explain(err)
	}
	return token, nil
}

// value visits the rows in the value that starts with token. Path is the field
// still to be found; without one, an object's is "id" or "ids" if guess is set.
func (j *jsonReader) value(token json.Token, path string, guess, mayBeArray bool) error {
	row := Row{Line: j.line()}
	switch token := token.(type) {
	case json.Delim:
		switch {
		case token == '{':
			return j.object(path, guess)
		case !mayBeArray:
			return fmt.Errorf("line %d has an array within an array; export objects, or one array", row.Line)
		}
		return j.array(path, guess)
	case string:
		row.Value = decode.Clean([]byte(token))
	case json.Number:
		row.Value = []byte(token)
	case bool:
		row.Value = fmt.Append(nil, token)
	}
	row.Null = len(row.Value) == 0
	if path != "" && !row.Null {
		row.Err = fmt.Errorf("%s is no object, so it has no field %q", decode.Quote(row.Value), path)
	}
	return j.emit(row)
}

func (j *jsonReader) array(path string, guess bool) error {
	for {
		token, err := j.token()
		if err != nil || token == json.Delim(']') {
			return err
		}
		if err := j.value(token, path, guess, false); err != nil {
			return err
		}
	}
}

func (j *jsonReader) object(path string, guess bool) error {
	var (
		line    = j.line()
		others  [][]byte
		found   bool
		ignored json.RawMessage
	)
	for {
		token, err := j.token()
		if err != nil {
			return err
		}
		key, ok := token.(string)
		if !ok {
			break
		}
		rest, ok := follow(path, key, guess)
		if !ok {
			if len(others) <= maxNames {
				others = append(others, []byte(key))
			}
			if err := j.decoder.Decode(&ignored); err != nil {
				return j.explain(err)
			}
			continue
		}
		if found {
			return fmt.Errorf("the object on line %d has a second field that fits, %q; "+
				"name one with --column, or export that field alone", line, key)
		}
		found = true
		token, err = j.token()
		if err != nil {
			return err
		}
		if err := j.value(token, rest, false, true); err != nil {
			return err
		}
	}
	if found {
		return nil
	}
	const advice = "choose one with --column NAME or --column OUTER.INNER"
	err := fmt.Errorf("the object lacks the field, and has %s; %s", quoteCells(others), advice)
	return j.emit(Row{Line: line, Err: err})
}

// mongoTypes are the keys of the objects in which MongoDB's Extended JSON wraps a value.
var mongoTypes = []string{"$date", "$numberLong", "$numberInt", "$oid", "$uuid"}

// follow reports whether path leads through key, and what is left of it.
func follow(path, key string, guess bool) (rest string, ok bool) {
	if path == "" {
		isID := strings.EqualFold(key, "id") || strings.EqualFold(key, "ids")
		return "", guess && isID || slices.Contains(mongoTypes, key)
	}
	if sameName(path, key) {
		return "", true
	}
	outer, rest, nested := strings.Cut(path, ".")
	return rest, nested && sameName(outer, key)
}
