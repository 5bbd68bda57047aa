package zkstore

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/firnid/firn/store"
)

// The tree is a stored format. For the key "default/workers/17" it is:
//
//	/firn/default/workers/17.record             the value
//	/firn/default/workers/17.record/origin-XYZ  persistent, made with the record
//	/firn/default/workers/17.record/lease-XYZ   ephemeral, while the key is held
//
// ZooKeeper's own versions start again when a node is re-created, so every
// write also checks the origin, whose random name never comes back. Each write
// names its lease afresh too, so that ending one cannot end its successor. The
// suffix keeps records apart from the nodes that only lead to longer keys.
const (
	recordSuffix = ".record"
	originPrefix = "origin-"
	leasePrefix  = "lease-"
)

const maxRootLen = 255

func (s *Store) path(key string) string { return s.root + "/" + key + recordSuffix }

// keysOf picks the records among the children of a prefix's node.
func keysOf(prefix string, names []string) []string {
	var keys []string
	for _, name := range names {
		if name, ok := strings.CutSuffix(name, recordSuffix); ok {
			keys = append(keys, prefix+name)
		}
	}
	return keys
}

// rootsOf picks the first segments of keys among the children of the root.
func rootsOf(names []string) []string {
	var roots []string
	for _, name := range names {
		if name = strings.TrimSuffix(name, recordSuffix); (store.GetRequest{Key: name}).Validate() == nil {
			roots = append(roots, name)
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}

// versionOf includes the time, because a restored server uses zxids again.
func versionOf(stat *zk.Stat) store.Version {
	return store.Version(fmt.Sprintf("%x@%d", stat.Mzxid, stat.Mtime))
}

// held reports a child besides the origin.
func held(stat *zk.Stat) bool { return stat.NumChildren > 1 }

func cleanRoot(root string) (string, error) {
	root = strings.TrimSuffix(root, "/")
	if root == "" {
		return defaultRoot, nil
	}
	unusual := func(r rune) bool { return r <= ' ' || r > '~' }
	if len(root) > maxRootLen || root == "/" || !path.IsAbs(root) || path.Clean(root) != root || strings.ContainsFunc(root, unusual) {
		return "", fmt.Errorf("%w: ZooKeeper path %.80q must be like /apps/firn: absolute, in ASCII without spaces, at most %d bytes",
			store.ErrUnusable, root, maxRootLen)
	}
	return root, nil
}
