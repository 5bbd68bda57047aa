package main

import (
	"math/rand/v2"
	"os"

	"github.com/firnid/firn/internal/testkit/bucket"
)

// bucketServer is MinIO with one bucket.
type bucketServer struct{ *bucket.Server }

func (r *rig) startBucket() bucketServer {
	server := must(bucket.MinIO.Start(must(os.MkdirTemp(r.dir, "minio-"))))
	r.onClose(server.Kill)
	return bucketServer{server}
}

func (b bucketServer) addrs() []string { return []string{b.Addr()} }

func (bucketServer) url(through []string) string { return bucket.URL(through[0], "firn") }

func (b bucketServer) crash() heal {
	b.Kill()
	return func() { check(b.Restart()) }
}

// backup takes a snapshot of the disk.
func (b bucketServer) backup() (restore func()) {
	putBack := must(b.Snapshot())
	return func() { check(putBack()) }
}

func (b bucketServer) faults() []storeFault {
	return []storeFault{{"kill -9 of MinIO", func(*rand.Rand) heal { return b.crash() }}}
}
