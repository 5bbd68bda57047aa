// Package idlist finds the IDs in a list, in a column, or in running text.
package idlist

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/rows"
)

var (
	// ErrNull is the error of a row whose cell is NULL or empty.
	ErrNull = errors.New("the ID is NULL or empty")
	// ErrAmongText is matched by the error of a row that has IDs among other text.
	ErrAmongText = errors.New("it has an ID among other text")
)

// Visitor gets an ID and its line, or else why the row there has none. An error
// from it ends the list.
type Visitor[T any] func(id T, line int64, bad error) error

// Each visits each row of the list in r, or of one column of it. Parse gets
// each value after [decode.Clean], and must not keep it.
func Each[T any](r io.Reader, column rows.Column, parse func([]byte) (T, error), visit Visitor[T]) error {
	isID := func(value []byte) bool {
		_, err := parse(value)
		return err == nil
	}
	return rows.Each(r, column, isID, func(row *rows.Row) error {
		var none T
		switch {
		case row.Header:
			return nil
		case row.Err != nil:
			return visit(none, row.Line, row.Err)
		case row.Null:
			return visit(none, row.Line, ErrNull)
		}
		id, err := parse(row.Value)
		if err != nil && !errors.Is(err, decode.ErrReformatted) {
			if slices.ContainsFunc(decode.Scan(row.Value), isID) {
				err = fmt.Errorf("%w; %w", err, ErrAmongText)
			}
		}
		return visit(id, row.Line, err)
	})
}

// Scan visits what [decode.Scan] finds in each line of r.
func Scan[T any](r io.Reader, parse func([]byte) (T, error), visit Visitor[T]) error {
	var found [][]byte
	return rows.Lines(r, func(line []byte, number int64) error {
		found = decode.AppendScan(found[:0], line)
		for _, text := range found {
			id, bad := parse(text)
			if err := visit(id, number, bad); err != nil {
				return err
			}
		}
		return nil
	})
}
