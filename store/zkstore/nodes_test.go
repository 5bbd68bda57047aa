package zkstore

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/firnid/firn/internal/testkit/zookeeper"
	"github.com/firnid/firn/store"
)

// testStoredFormat spells out the first format, which later releases must open.
func testStoredFormat(t *testing.T, s *zookeeper.Server) {
	const record, value = "/fixture/default/workers/17.record", `{"format":1}`
	conn, everybody := connect(t, s.Addr(), zookeeper.MaxTTL), zk.WorldACL(zk.PermAll)
	for _, node := range []string{"/fixture", "/fixture/default", "/fixture/default/workers"} {
		must(conn.Create(node, nil, zk.FlagPersistent, everybody))(t)
	}
	must(conn.Create(record, []byte(value), zk.FlagPersistent, everybody))(t)

	st := open(t, s.URL()+"/fixture")
	_, err := st.Swap(t.Context(), store.SwapRequest{Key: "default/workers/17", Version: get(t, st, "default/workers/17").Version, Value: []byte("v")})
	wantUnusable(t, err, "origin-")

	must(conn.Create(record+"/origin-A", nil, zk.FlagPersistent, everybody))(t)
	must(conn.Create(record+"/lease-B", nil, zk.FlagEphemeral, everybody))(t)
	entries := must(st.List(t.Context(), store.ListRequest{Prefix: "default/workers/"}))(t).Entries
	if len(entries) != 1 || entries[0].Key != "default/workers/17" || string(entries[0].Value) != value || !entries[0].Held {
		t.Fatalf("the fixture reads as %+v", entries)
	}

	swap(t, st, entries[0].Key, entries[0].Version, zookeeper.MaxTTL)
	children, _, err := conn.Children(record)
	check(t, err)
	slices.Sort(children)
	if len(children) != 2 || !strings.HasPrefix(children[0], "lease-") || children[0] == "lease-B" || children[1] != "origin-A" {
		t.Fatalf("after a swap the children are %q", children)
	}
	_, stat, err := conn.Get(record + "/" + children[0])
	if err != nil || stat.EphemeralOwner == 0 {
		t.Errorf("the lease is not ephemeral: %+v, %v", stat, err)
	}
}

func testReadsCreateNothing(t *testing.T, s *zookeeper.Server) {
	st := open(t, s.URL()+"/unused")
	get(t, st, "a/b")
	must(st.List(t.Context(), store.ListRequest{Prefix: "a/"}))(t)
	if exists, _, err := connect(t, s.Addr(), zookeeper.MaxTTL).Exists("/unused"); exists || err != nil {
		t.Errorf("after reads the root exists: %v, %v", exists, err)
	}
}

// The re-created node has the same ZooKeeper version, so only the origin tells.
func testRecreatedDuringSwap(t *testing.T, s *zookeeper.Server) {
	const key = "recreated/during-swap"
	st := open(t, s.URL())
	ses := must(st.sessions.get(0))(t)
	late := must(st.prepare(ses, st.path(key), store.SwapRequest{Key: key, Version: swap(t, st, key, "", 0).Version, Value: []byte("late")}))(t)

	check(t, remove(s.Addr(), key))
	want := swap(t, st, key, "", 0).Version
	if _, err := st.commit(ses, st.path(key), late, false); !errors.Is(err, zk.ErrNoNode) || get(t, st, key).Version != want {
		t.Errorf("a write prepared for the deleted node: got %v, leaving %+v", err, get(t, st, key))
	}
}
