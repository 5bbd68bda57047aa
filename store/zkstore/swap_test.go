package zkstore

import (
	"errors"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/firnid/firn/store"
)

// No test can write a node often enough for a real server to get here.
func TestWrappedVersionIsRefused(t *testing.T) {
	for version, want := range map[int32]error{-2: nil, -1: store.ErrUnusable, 0: nil} {
		if _, err := replacing("/a", []byte("x"), []string{originPrefix + "A"}, &zk.Stat{Version: version}); !errors.Is(err, want) {
			t.Errorf("version %d: got %v, want %v", version, err, want)
		}
	}
}
