package record

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/firnid/firn/internal/text/human"
)

// DefaultNamespace is the namespace of a caller that names none.
const DefaultNamespace = "default"

const (
	maxNameLen = 63
	maxNodeLen = 253
)

// Name checks the name of a namespace or a counter, as kind says, and returns
// it as keys spell it. Case is folded, so that "Prod" cannot silently become
// an ID space apart from "prod".
func Name(kind, name string) (string, error) {
	name = human.Trim(name)
	if name == "" || len(name) > maxNameLen {
		return "", fmt.Errorf("a %s name has 1 to %d characters, not %d", kind, maxNameLen, len(name))
	}
	for _, r := range name {
		if !isWordChar(r) {
			return "", fmt.Errorf("%s name %q has %q; use letters a-z, digits, '_' and '-'", kind, name, r)
		}
	}
	return strings.ToLower(name), nil
}

// counterMarks are the punctuation that code written for Redis puts in its keys.
const counterMarks = ":./@{}"

// maxCounterLen and maxCounterParts bound a counter's name that has one of counterMarks.
const (
	maxCounterLen   = 200
	maxCounterParts = 8
)

// CounterName is Name for a counter, which may also have counterMarks. A name
// that ends in ":*" is a family's.
func CounterName(name string) (string, error) {
	name = human.Trim(name)
	if !isHashed(name) {
		return Name("counter", name)
	}
	if len(name) > maxCounterLen || strings.Count(name, ":") >= maxCounterParts {
		return "", fmt.Errorf("a counter name with any of %s has at most %d characters and %d colons",
			counterMarks, maxCounterLen, maxCounterParts-1)
	}
	stem := strings.TrimSuffix(name, ":*")
	for _, r := range stem {
		if !isWordChar(r) && !strings.ContainsRune(counterMarks, r) {
			return "", fmt.Errorf("counter name %q has %q; use letters a-z, digits and any of _-%s, "+
				`and end a family's name in ":*"`, name, r, counterMarks)
		}
	}
	if !strings.ContainsFunc(stem, isWordChar) {
		return "", fmt.Errorf("counter name %q needs a letter, a digit, '_' or '-'", name)
	}
	return strings.ToLower(name), nil
}

func isWordChar(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-')
}

// IsFamily reports whether a counter's name is a family's.
func IsFamily(name string) bool { return strings.HasSuffix(name, ":*") }

// Families returns the names of the families that could hold a counter, the narrowest first.
func Families(name string) (families []string) {
	for at := len(name) - 1; at > 0; at-- {
		if name[at-1] == ':' && name[at:] != "*" && strings.ContainsFunc(name[:at], isWordChar) {
			families = append(families, name[:at]+"*")
		}
	}
	return families
}

// isHashed reports whether a counter's name is outside the alphabet of keys.
func isHashed(name string) bool { return strings.ContainsAny(name, counterMarks+"*") }

// CounterPrefixes list a namespace's counters: those whose key is their name, then the others.
func CounterPrefixes(namespace string) [2]string {
	return [2]string{namespace + "/counters/", namespace + "/named/"}
}

// CounterKey is the key of a counter's record, and what its Name field must hold.
func CounterKey(namespace, name string) (key, field string) {
	if !isHashed(name) {
		return CounterPrefixes(namespace)[0] + name, ""
	}
	sum := sha256.Sum256([]byte(name))
	return CounterPrefixes(namespace)[1] + hex.EncodeToString(sum[:16]), name
}

// NamespaceName is Name for a namespace, where none means the default.
func NamespaceName(name string) (string, error) {
	if name == "" {
		return DefaultNamespace, nil
	}
	return Name("namespace", name)
}

// NodeName checks a node's name and trims it.
func NodeName(name string) (string, error) {
	name = human.Trim(name)
	switch {
	case name == "" || len(name) > maxNodeLen:
		return "", fmt.Errorf("a node name has 1 to %d bytes, not %d", maxNodeLen, len(name))
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return "", fmt.Errorf("node name %q must be UTF-8 text without control characters", name)
	}
	return name, nil
}

// NamespaceKey is the key of a namespace's record.
func NamespaceKey(namespace string) string { return namespace + "/namespace" }

// HintsKey is the key of a namespace's [Hints].
func HintsKey(namespace string) string { return namespace + "/hints" }

// WorkerPrefix lists a namespace's worker records.
func WorkerPrefix(namespace string) string { return namespace + "/workers/" }

// WorkerKey is the key of a worker's record.
func WorkerKey(namespace string, worker int) string {
	return WorkerPrefix(namespace) + strconv.Itoa(worker)
}

// WorkerNumber undoes WorkerKey. It reports false for a key that Firn did not make.
func WorkerNumber(key string) (int, bool) {
	digits := key[strings.LastIndexByte(key, '/')+1:]
	worker, err := strconv.Atoi(digits)
	return worker, err == nil && worker >= 0 && strconv.Itoa(worker) == digits
}
