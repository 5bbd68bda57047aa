package etcdstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/store"
)

func lineageAt(t *testing.T, server *etcd.Server) string {
	t.Helper()
	s := mustOpen(t, server.URL())
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		res, err := s.Get(t.Context(), store.GetRequest{Key: "k"})
		if err == nil {
			return res.Lineage
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestLineageOutlastsElectionsAndCrashes(t *testing.T) {
	t.Parallel()
	other := lineageAt(t, etcd.New(t))
	var peers, cluster [3]string
	for i := range peers {
		peers[i] = "http://" + must(proc.FreeAddr())
		cluster[i] = fmt.Sprintf("m%d=%s", i, peers[i])
	}
	var members [3]*etcd.Server
	var starting sync.WaitGroup
	for i, peer := range peers {
		starting.Go(func() {
			members[i] = etcd.New(t, fmt.Sprint("--name=m", i), "--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer,
				"--initial-cluster="+strings.Join(cluster[:], ","), "--unsafe-no-fsync=false")
		})
	}
	starting.Wait()
	first := lineageAt(t, members[0])
	if first == "" || first == other {
		t.Fatalf("two clusters have the lineages %q and %q", first, other)
	}
	for i, m := range members { // One of them is the leader.
		m.Kill()
		if got := lineageAt(t, members[(i+1)%3]); got != first {
			t.Errorf("without member %d the lineage went from %q to %q", i, first, got)
		}
		if err := m.Restart(); err != nil {
			t.Fatal(err)
		}
	}

	// The manual lists this among the losses that go unnoticed.
	for _, m := range members {
		m.Kill()
	}
	must(0, members[0].RestartWith("--force-new-cluster"))
	if got := lineageAt(t, members[0]); got != first {
		t.Errorf("with --force-new-cluster the lineage went from %q to %q", first, got)
	}
}

func TestRootsSpanPages(t *testing.T) {
	t.Parallel()
	s := mustOpen(t, etcd.New(t).URL())
	keys := []string{"a", "a-b/c", "a0", "b/c"}
	for i := range rootsPage + 1 {
		keys = append(keys, fmt.Sprint("a/workers/", i))
	}
	for _, key := range keys {
		must(hold(t.Context(), s, key, "", 0))
	}
	if got := slices.Sorted(slices.Values(must(s.Roots(t.Context())))); !slices.Equal(got, []string{"a", "a-b", "a0", "b"}) {
		t.Errorf("Roots = %q", got)
	}
}

func TestLimitedUserWhosePasswordIsRotated(t *testing.T) {
	t.Parallel()
	ctx, server, file := t.Context(), etcd.New(t), filepath.Join(t.TempDir(), "password")
	admin := plainClient(t, server)
	for _, name := range []string{"root", "firn"} {
		must(admin.RoleAdd(ctx, name))
		must(admin.UserAdd(ctx, name, "hunter2"))
		must(admin.UserGrantRole(ctx, name, name))
	}
	for prefix, right := range map[string]clientv3.PermissionType{"/firn/": clientv3.PermissionType(clientv3.PermReadWrite), "/read/": clientv3.PermissionType(clientv3.PermRead)} {
		must(admin.RoleGrantPermission(ctx, "firn", prefix, clientv3.GetPrefixRangeEnd(prefix), right))
	}
	must(admin.AuthEnable(ctx))
	must(0, os.WriteFile(file, []byte("hunter1"), 0o600))
	s := mustOpen(t, "etcd://firn@"+server.Addr()+"?password_file="+file)
	_, err := s.Roots(ctx)
	wantUnusable(t, err, "password")
	must(0, os.WriteFile(file, []byte("hunter2"), 0o600))
	if found, roots := must(s.Examine(ctx)), must(s.Roots(ctx)); len(found)+len(roots) != 0 {
		t.Errorf("Examine = %q, and then Roots = %q", found, roots)
	}
	if found := must(mustOpen(t, "etcd://firn:hunter2@"+server.Addr()+"/read").Examine(ctx)); len(found) != 1 || found[0].Kind != store.FindingRights {
		t.Errorf("without the right to write, Examine = %q", found)
	}
}

func TestLostClaimWritesNothing(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), etcd.New(t)
	s, admin := mustOpen(t, server.URL()), plainClient(t, server)
	must(hold(ctx, s, "k", "", 0))
	before := must(admin.Status(ctx, server.Addr())).RaftIndex
	_, err := hold(ctx, s, "k", "", time.Minute)
	if writes := must(admin.Status(ctx, server.Addr())).RaftIndex - before; !errors.Is(err, store.ErrConflict) || writes != 0 {
		t.Errorf("got %v after %d writes", err, writes)
	}
}
