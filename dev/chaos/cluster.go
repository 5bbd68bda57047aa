package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/firnid/firn/internal/testkit/proc"
)

// cluster is etcd, with a process for each member.
type cluster struct {
	rig     *rig
	members []*member
	// token is the one to restore with. With the default, nothing tells the restored cluster from the old.
	token string
}

func (r *rig) startCluster(size int) *cluster {
	c := &cluster{rig: r, token: "etcd-cluster"}
	quick := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, MaxDelay: 100 * time.Millisecond}, MinConnectTimeout: patience,
	})
	var peers []string
	for range size {
		m := &member{memberSpec: memberSpec{Name: r.newName("etcd"), Addr: must(proc.FreeAddr()), Peer: must(proc.FreeAddr()), Gate: must(proc.FreeAddr())}}
		m.Dir = filepath.Join(r.dir, m.Name)
		m.admin = must(clientv3.New(clientv3.Config{Endpoints: []string{m.Addr}, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{quick}}))
		r.onClose(func() {
			_ = m.admin.Close()
			m.kill()
			_ = os.RemoveAll(m.Dir)
		})
		c.members, peers = append(c.members, m), append(peers, m.Name+"="+m.peerURL())
	}
	for _, m := range c.members {
		m.Cluster = strings.Join(peers, ",")
		m.openGate(r, c.members)
	}
	c.start()
	return c
}

func (c *cluster) start() {
	for _, m := range c.members {
		m.start()
	}
	c.roles()
}

func (c *cluster) addrs() (addrs []string) {
	for _, m := range c.members {
		addrs = append(addrs, m.Addr)
	}
	return addrs
}

func (*cluster) url(through []string) string { return "etcd://" + strings.Join(through, ",") }

func (c *cluster) crash() heal {
	for _, m := range c.members {
		m.kill()
	}
	return c.start
}

// roles waits until every member answers and one leads.
func (c *cluster) roles() (leader *member, followers []*member) {
	check(await(c.rig.ctx, func(ctx context.Context) error {
		leader, followers = nil, nil
		for _, m := range c.members {
			status, err := m.admin.Status(ctx, m.Addr)
			if err != nil {
				return fmt.Errorf("%s: %w\n%s", m.Name, err, m.process.LogTail())
			}
			if status.Leader == status.Header.MemberId {
				leader = m
			} else {
				followers = append(followers, m)
			}
		}
		if len(followers) != len(c.members)-1 {
			return errors.New("etcd has no single leader")
		}
		return nil
	}))
	return leader, followers
}

func (c *cluster) faults() []storeFault {
	// on gives a fault the leader and the two followers.
	on := func(apply func(leader, one, another *member) heal) func(*rand.Rand) heal {
		return func(r *rand.Rand) heal {
			leader, followers := c.roles()
			first := r.IntN(2)
			return apply(leader, followers[first], followers[1-first])
		}
	}
	return []storeFault{
		{"every etcd lease revoked", on(func(leader, _, _ *member) heal {
			check(await(c.rig.ctx, leader.revokeAll))
			return nothingToHeal
		})},
		{"etcd leader changed", func(*rand.Rand) heal {
			check(await(c.rig.ctx, c.moveLeader))
			return nothingToHeal
		}},
		{"kill -9 of the etcd leader", on(func(leader, _, _ *member) heal {
			leader.kill()
			return leader.start
		})},
		{"SIGSTOP of the etcd leader", on(func(leader, _, _ *member) heal { return pause(leader.process) })},
		{"etcd quorum lost", on(func(leader, follower, _ *member) heal {
			leader.kill()
			follower.kill()
			return func() {
				leader.start()
				follower.start()
			}
		})},
		{"etcd leader cut from one member", on(func(leader, follower, _ *member) heal { return leader.sever(follower) })},
		{"etcd leader cut from both members", on(func(leader, one, another *member) heal {
			mend := leader.sever(one, another)
			c.rig.until("the other two members elect a leader", func() bool { return one.leads(c.rig.ctx) || another.leads(c.rig.ctx) })
			return mend
		})},
	}
}

func (m *member) leads(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	status, err := m.admin.Status(ctx, m.Addr)
	return err == nil && status.Leader == status.Header.MemberId
}

func (m *member) revokeAll(ctx context.Context) error {
	list, err := m.admin.Leases(ctx)
	if err != nil {
		return err
	}
	for _, l := range list.Leases {
		if _, err := m.admin.Revoke(ctx, l.ID); err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	return nil
}

func (c *cluster) moveLeader(ctx context.Context) error {
	leader, followers := c.roles()
	status, err := followers[0].admin.Status(ctx, followers[0].Addr)
	if err == nil {
		_, err = leader.admin.MoveLeader(ctx, status.Header.MemberId)
	}
	return err
}

// backup does what `etcdctl snapshot save` does. The restore stops the cluster,
// runs the code of `etcdutl snapshot restore` for each member, and starts it
// again on the same addresses.
func (c *cluster) backup() (restore func()) {
	leader, _ := c.roles()
	ctx, cancel := context.WithTimeout(c.rig.ctx, patience)
	defer cancel()
	stream := must(leader.admin.Snapshot(ctx))
	defer stream.Close()
	path := filepath.Join(c.rig.dir, c.rig.newName("snapshot"))
	check(os.WriteFile(path, must(io.ReadAll(stream)), 0o600))
	return func() {
		start := c.crash()
		for _, m := range c.members {
			check(os.RemoveAll(m.Dir))
			check(snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
				SnapshotPath: path, Name: m.Name, OutputDataDir: m.Dir,
				PeerURLs: []string{m.peerURL()}, InitialCluster: m.Cluster, InitialClusterToken: c.token,
			}))
		}
		start()
	}
}
