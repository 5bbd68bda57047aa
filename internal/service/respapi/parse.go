package respapi

import (
	"bytes"
	"errors"
	"fmt"
)

const (
	// maxCommandBytes has room for HELLO with the longest token.
	maxCommandBytes = 8 << 10
	maxArgs         = 128
)

var (
	errTooLarge = fmt.Errorf("a command is limited to %d bytes and %d words", maxCommandBytes, maxArgs)
	errSyntax   = errors.New("a command is an array of bulk strings, or one line")
)

// parse reads the first command of in, and appends its words to args. They
// point into in. It returns the command's length, or zero if more must arrive.
// A command that announces too much is refused before it does arrive.
func parse(in []byte, args [][]byte) (_ [][]byte, n int, err error) {
	in = in[:min(len(in), maxCommandBytes)]
	switch {
	case len(in) == 0:
	case in[0] == '*':
		args, n, err = parseArray(in, args)
	default:
		args, n, err = parseLine(in, args)
	}
	if n == 0 && err == nil && len(in) == maxCommandBytes {
		err = errTooLarge
	}
	return args, n, err
}

func parseArray(in []byte, args [][]byte) ([][]byte, int, error) {
	count, at, err := parseLength(in, 0, '*', maxArgs)
	for ; count > 0 && at > 0; count-- {
		var size int
		size, at, err = parseLength(in, at, '$', maxCommandBytes)
		if at == 0 {
			break
		}
		switch end := at + size; {
		case end+2 > maxCommandBytes:
			return args, 0, errTooLarge
		case end+2 > len(in):
			return args, 0, nil
		case in[end] != '\r' || in[end+1] != '\n':
			return args, 0, errSyntax
		default:
			args = append(args, in[at:end])
			at = end + 2
		}
	}
	return args, at, err
}

// parseLength reads a marker, a number and a line end. next is zero on an
// error, or if more must arrive.
func parseLength(in []byte, at int, marker byte, limit int) (n, next int, err error) {
	if at < len(in) && in[at] != marker {
		return 0, 0, errSyntax
	}
	for i := at + 1; i < len(in); i++ {
		switch c := in[i]; {
		case '0' <= c && c <= '9':
			n = 10*n + int(c-'0')
			if n > limit {
				return 0, 0, errTooLarge
			}
		case c != '\r' || i == at+1:
			return 0, 0, errSyntax
		case i+1 == len(in):
		case in[i+1] == '\n':
			return n, i + 2, nil
		default:
			return 0, 0, errSyntax
		}
	}
	return 0, 0, nil
}

// parseLine reads a command as people and health checks type it, without quoting.
func parseLine(in []byte, args [][]byte) ([][]byte, int, error) {
	end := bytes.IndexByte(in, '\n')
	if end < 0 {
		return args, 0, nil
	}
	for word := range bytes.FieldsSeq(in[:end]) {
		if len(args) == maxArgs {
			return args, 0, errTooLarge
		}
		args = append(args, word)
	}
	return args, end + 1, nil
}
