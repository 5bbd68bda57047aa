package record

import (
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
		if r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' {
			return "", fmt.Errorf("%s name %q has %q; use letters a-z, digits, '_' and '-'", kind, name, r)
		}
	}
	return strings.ToLower(name), nil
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
