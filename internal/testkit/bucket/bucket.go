// Package bucket runs real S3 servers, MinIO and SeaweedFS, each with one bucket.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
)

// The bucket, and the administrator's credentials.
const (
	Name      = "ids"
	AccessKey = "admin"
	Secret    = "test-password"
)

// Kind is a kind of server.
type Kind struct {
	Name             string
	program, install string
	// command returns the arguments and the environment of a server.
	command func(dir, addr string) (args, env []string, err error)
	// warmUp is how long a new server fails a burst of writes, though it takes a single one.
	warmUp time.Duration
}

// The kinds of server.
var (
	MinIO     = Kind{"MinIO", "minio", "install conda-forge's minio-server", minioCommand, 0}
	SeaweedFS = Kind{"SeaweedFS", "weed", "install conda-forge's seaweedfs", seaweedCommand, 15 * time.Second}
)

func minioCommand(dir, addr string) (args, env []string, err error) {
	args = []string{"server", "--quiet", "--address", addr, "--certs-dir", filepath.Join(dir, "certs"), dataDir(dir)}
	env = []string{
		"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + Secret,
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off",
		"MINIO_CI_CD=on", // It then allows the root disk, and sets little memory aside.
	}
	return args, env, nil
}

func seaweedCommand(dir, addr string) (args, env []string, err error) {
	_, s3Port, _ := strings.Cut(addr, ":")
	args = []string{
		"server", "-dir=" + dataDir(dir), "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none",
		"-volume.max=32", "-volume.minFreeSpace=0", "-filer", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
		"-s3", "-s3.port=" + s3Port, "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
	}
	for _, name := range []string{
		"master.port", "master.port.grpc", "volume.port", "volume.port.grpc",
		"filer.port", "filer.port.grpc", "s3.port.grpc",
	} {
		port, err := proc.FreePort()
		if err != nil {
			return nil, nil, err
		}
		args = append(args, fmt.Sprintf("-%s=%d", name, port))
	}
	return args, []string{"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + Secret}, nil
}

func dataDir(dir string) string { return filepath.Join(dir, "data") }

// Server is one server on loopback. It keeps its address across restarts.
type Server struct {
	// Admin is a client with every right.
	Admin *minio.Client

	dir, addr, program string
	args, env          []string
	process            *proc.Process
}

// New starts a server that ends with the test.
func (k Kind) New(tb testing.TB) *Server {
	tb.Helper()
	k.Need(tb)
	s, err := k.Start(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Kill)
	return s
}

// Need skips the test if the server is not installed, or the long suites are off.
func (k Kind) Need(tb testing.TB) {
	tb.Helper()
	need.Long(tb)
	need.Program(tb, k.program, k.install)
}

// Start runs a server with its data below dir.
func (k Kind) Start(dir string) (*Server, error) {
	if need.Find(k.program) == "" {
		return nil, fmt.Errorf("%s is not installed: %s", k.Name, k.install)
	}
	addr, err := proc.FreeAddr()
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, addr: addr, program: k.program}
	if s.args, s.env, err = k.command(dir, addr); err != nil {
		return nil, err
	}
	options := minio.Options{Creds: credentials.NewStaticV4(AccessKey, Secret, ""), Region: "us-east-1", MaxRetries: 1}
	if s.Admin, err = minio.New(addr, &options); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dataDir(dir), 0o700); err != nil {
		return nil, err
	}
	if err := s.Restart(); err != nil {
		s.Kill()
		return nil, err
	}
	time.Sleep(k.warmUp)
	return s, nil
}

// Addr is the server's address, as host:port.
func (s *Server) Addr() string { return s.addr }

// Snapshot copies the disk at one instant. restore crashes the server, and starts it on that copy.
func (s *Server) Snapshot() (restore func() error, err error) {
	snapshot, err := os.MkdirTemp(s.dir, "snapshot-")
	if err != nil {
		return nil, err
	}
	if err := s.process.Pause(); err != nil {
		return nil, err
	}
	copyErr := os.CopyFS(snapshot, os.DirFS(dataDir(s.dir)))
	restore = func() error {
		s.Kill()
		if err := errors.Join(os.RemoveAll(dataDir(s.dir)), os.Rename(snapshot, dataDir(s.dir))); err != nil {
			return err
		}
		return s.Restart()
	}
	return restore, errors.Join(copyErr, s.process.Resume())
}

// URL is the store URL.
func (s *Server) URL() string { return URL(s.addr, "firn") }

// URL leads to a prefix of the bucket at addr, which may be a proxy's. It has the
// credentials, so that no library looks for any on the machine or the network.
func URL(addr, prefix string) string {
	return "s3://" + AccessKey + ":" + Secret + "@" + Name + "/" + prefix + "?endpoint=http://" + addr
}

// Restart kills the server if it runs, and starts it on the same data.
func (s *Server) Restart() error {
	s.Kill()
	cmd := exec.Command(s.program, s.args...)
	cmd.Dir = s.dir
	cmd.Env = append([]string{"HOME=" + s.dir, "AWS_EC2_METADATA_DISABLED=true"}, s.env...)
	var err error
	if s.process, err = proc.Start(cmd, filepath.Join(s.dir, "server.log")); err != nil {
		return err
	}
	return s.process.WaitReady(s.takesWrites)
}

func (s *Server) takesWrites(ctx context.Context) error {
	exists, err := s.Admin.BucketExists(ctx, Name)
	if err == nil && !exists {
		err = s.Admin.MakeBucket(ctx, Name, minio.MakeBucketOptions{})
	}
	if err == nil {
		_, err = s.Admin.PutObject(ctx, Name, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
	}
	return err
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
	// SeaweedFS puts a socket for each gRPC port in /tmp, whatever its settings.
	for _, arg := range s.args {
		if part, port, ok := strings.Cut(arg, ".port.grpc="); ok {
			_ = os.Remove("/tmp/seaweedfs" + part + "-grpc-" + port + ".sock")
		}
	}
}
