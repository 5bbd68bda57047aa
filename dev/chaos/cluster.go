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
type cluster struct{ members []*member }

type member struct {
	memberSpec
	process *proc.Process
	admin   *clientv3.Client
}

func startCluster(dir string, size int) (_ *cluster, err error) {
	c := &cluster{}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	var peers []string
	for i := range size {
		m := &member{memberSpec: memberSpec{Name: fmt.Sprintf("etcd-%d", i+1)}}
		m.Dir = filepath.Join(dir, m.Name)
		if m.Addr, err = proc.FreeAddr(); err != nil {
			return nil, err
		}
		if m.Peer, err = proc.FreeAddr(); err != nil {
			return nil, err
		}
		quick := grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, MaxDelay: 100 * time.Millisecond}, MinConnectTimeout: patience,
		})
		if m.admin, err = clientv3.New(clientv3.Config{Endpoints: []string{m.Addr}, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{quick}}); err != nil {
			return nil, err
		}
		c.members, peers = append(c.members, m), append(peers, m.Name+"=http://"+m.Peer)
	}
	for _, m := range c.members {
		m.Cluster = strings.Join(peers, ",")
		if err := m.start(); err != nil {
			return nil, err
		}
	}
	_, _, err = c.roles()
	return c, err
}

func (m *member) start() error {
	cmd, err := childSpec{Member: &m.memberSpec}.command()
	if err == nil {
		m.process, err = proc.Start(cmd, m.Dir+".log")
	}
	return err
}

func (m *member) kill() {
	if m.process != nil {
		m.process.Kill()
	}
}

func (c *cluster) addrs() (addrs []string) {
	for _, m := range c.members {
		addrs = append(addrs, m.Addr)
	}
	return addrs
}

func (*cluster) url(through []string) string { return "etcd://" + strings.Join(through, ",") }

func (c *cluster) close() {
	for _, m := range c.members {
		_ = m.admin.Close()
		m.kill()
		_ = os.RemoveAll(m.Dir)
	}
}

// roles waits until every member answers and one leads.
func (c *cluster) roles() (leader *member, followers []*member, err error) {
	err = await(context.Background(), func(ctx context.Context) error {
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
	})
	return leader, followers, err
}

func (c *cluster) faults() []storeFault {
	// on gives a fault the leader and one follower.
	on := func(apply func(leader, follower *member) (heal, error)) func(*rand.Rand) (heal, error) {
		return func(r *rand.Rand) (heal, error) {
			leader, followers, err := c.roles()
			if err != nil {
				return nil, err
			}
			return apply(leader, followers[r.IntN(len(followers))])
		}
	}
	return []storeFault{
		{"every lease revoked", on(func(leader, _ *member) (heal, error) {
			return nothingToHeal, await(context.Background(), leader.revokeAll)
		})},
		{"etcd leader changed", func(*rand.Rand) (heal, error) {
			return nothingToHeal, await(context.Background(), c.moveLeader)
		}},
		{"kill -9 of the etcd leader", on(func(leader, _ *member) (heal, error) {
			leader.kill()
			return leader.start, nil
		})},
		{"SIGSTOP of the etcd leader", on(func(leader, _ *member) (heal, error) {
			return leader.process.Resume, leader.process.Pause()
		})},
		{"etcd quorum lost", on(func(leader, follower *member) (heal, error) {
			leader.kill()
			follower.kill()
			return func() error { return errors.Join(leader.start(), follower.start()) }, nil
		})},
	}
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
	leader, followers, err := c.roles()
	if err != nil {
		return err
	}
	status, err := followers[0].admin.Status(ctx, followers[0].Addr)
	if err == nil {
		_, err = leader.admin.MoveLeader(ctx, status.Header.MemberId)
	}
	return err
}

// save does what `etcdctl snapshot save` does.
func (c *cluster) save(ctx context.Context, path string) error {
	stream, err := c.members[0].admin.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	data, err := io.ReadAll(stream)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// restore stops the cluster, runs the code of `etcdutl snapshot restore` for
// each member, and starts it again on the same addresses.
func (c *cluster) restore(path string) error {
	for _, m := range c.members {
		m.kill()
	}
	for _, m := range c.members {
		if err := os.RemoveAll(m.Dir); err != nil {
			return err
		}
		err := snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
			SnapshotPath: path, Name: m.Name, OutputDataDir: m.Dir,
			PeerURLs: []string{"http://" + m.Peer}, InitialCluster: m.Cluster, InitialClusterToken: "etcd-cluster",
		})
		if err != nil {
			return err
		}
		if err := m.start(); err != nil {
			return err
		}
	}
	_, _, err := c.roles()
	return err
}
