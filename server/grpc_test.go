package server_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func TestGRPCCalls(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	createCounter(t, st, "orders", 7)
	s := idserver.StartReady(t, st, server.Config{BlockSize: 10_000, Generator: firn.Config{WorkerRange: firn.Workers(17, 17)}})
	ctx, ids := t.Context(), stub(t, s)
	identity := s.Get(t, "/v1/ids").Header.Get("Firn-Namespace-Identity")

	one, err := ids.Issue(ctx, &firnv1.IssueRequest{})
	if err != nil || len(one.Ids) != 1 || one.NamespaceIdentity != identity {
		t.Fatalf("the empty request gave %v, %v", one, err)
	}
	fields, _ := firn.Layout{}.Decode(firn.ID(one.Ids[0]))
	got, err := ids.Decode(ctx, &firnv1.DecodeRequest{Id: firn.ID(one.Ids[0]).String()})
	if err != nil || got.Kind != "snowflake" || got.GetWorker() != 17 || int(got.GetSequence()) != fields.Sequence || !got.Time.AsTime().Equal(fields.Time) {
		t.Errorf("decoded %v, %v; want %v", got, err, fields)
	}
	for kind, name := range map[firnv1.Kind]string{firnv1.Kind_KIND_UUID7: "uuid7", firnv1.Kind_KIND_UUID4: "uuid4", firnv1.Kind_KIND_ULID: "ulid"} {
		reply, err := ids.Issue(ctx, &firnv1.IssueRequest{Count: 3, Kind: kind})
		if err != nil || len(reply.TextIds) != 3 || len(reply.Ids) != 0 {
			t.Fatalf("%s: %v, %v", name, reply, err)
		}
		got, err := ids.Decode(ctx, &firnv1.DecodeRequest{Id: reply.TextIds[2]})
		if err != nil || got.Kind != name || got.Worker != nil || (got.Time == nil) != (name == "uuid4") {
			t.Errorf("%s decoded as %v, %v", name, got, err)
		}
	}
	if reply, err := ids.Issue(ctx, &firnv1.IssueRequest{Count: 2, Counter: "orders"}); err != nil || !slices.Equal(reply.Ids, []int64{7, 8}) {
		t.Errorf("counter: %v, %v", reply, err)
	}
	if b, err := ids.LeaseBlock(ctx, &firnv1.LeaseBlockRequest{Counter: "orders"}); err != nil || b.First != 10_007 || b.Last != 20_006 || b.NamespaceIdentity != identity {
		t.Errorf("block: %v, %v", b, err)
	}
}

func TestGRPCRefusesWrongCalls(t *testing.T) {
	t.Parallel()
	ctx, ids := t.Context(), stub(t, start(t, server.Config{MaxCount: 50}))
	issue := func(req *firnv1.IssueRequest) error { _, err := ids.Issue(ctx, req); return err }
	stream := func(req *firnv1.IssueStreamRequest) error { _, err := readAll(openStream(t, ids, req)); return err }

	wantGRPCError(t, issue(&firnv1.IssueRequest{Count: -1}), "InvalidArgument", errcode.BadCount, "from 1 to 50")
	wantGRPCError(t, issue(&firnv1.IssueRequest{Count: 51}), "InvalidArgument", errcode.BadCount, "from 1 to 50")
	wantGRPCError(t, issue(&firnv1.IssueRequest{Kind: 99}), "InvalidArgument", errcode.BadRequest, "99")
	wantGRPCError(t, issue(&firnv1.IssueRequest{Kind: firnv1.Kind_KIND_ULID, Counter: "a"}), "InvalidArgument", errcode.BadRequest, "not both")
	wantGRPCError(t, issue(&firnv1.IssueRequest{Counter: "typo"}), "NotFound", errcode.UnknownCounter, "typo")
	wantGRPCError(t, stream(&firnv1.IssueStreamRequest{}), "InvalidArgument", errcode.BadCount, "from 1 to 1000000000")
	wantGRPCError(t, stream(&firnv1.IssueStreamRequest{Count: 1, BatchSize: 51}), "InvalidArgument", errcode.BadCount, "batch_size")
	_, err := ids.LeaseBlock(ctx, &firnv1.LeaseBlockRequest{Counter: "a", Size: -1})
	wantGRPCError(t, err, "InvalidArgument", errcode.BadCount, "size")
	_, err = ids.Decode(ctx, &firnv1.DecodeRequest{})
	wantGRPCError(t, err, "InvalidArgument", errcode.BadID, "")

	if err := issue(&firnv1.IssueRequest{Counter: strings.Repeat("a", 5000)}); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a large request gave %v", err)
	}
	if _, err := ids.Issue(metadata.AppendToOutgoingContext(ctx, "padding", strings.Repeat("x", 32<<10)), &firnv1.IssueRequest{}); err == nil {
		t.Error("32 KiB of headers passed")
	}
}

func TestReflectionListsTheServices(t *testing.T) {
	t.Parallel()
	info, err := reflectionpb.NewServerReflectionClient(dial(t, start(t, server.Config{}), nil)).ServerReflectionInfo(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := info.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}); err != nil {
		t.Fatal(err)
	}
	if reply, err := info.Recv(); err != nil || !strings.Contains(reply.String(), "firn.v1.IDService") || !strings.Contains(reply.String(), "grpc.health.v1.Health") {
		t.Errorf("got %v, %v", reply, err)
	}
}

func openStream(t *testing.T, ids firnv1.IDServiceClient, req *firnv1.IssueStreamRequest) firnv1.IDService_IssueStreamClient {
	t.Helper()
	stream, err := ids.IssueStream(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func readAll(stream firnv1.IDService_IssueStreamClient) (ids []int64, err error) {
	for {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return ids, nil
		} else if err != nil {
			return ids, err
		}
		ids = append(ids, reply.Ids...)
	}
}

func TestStreamDeliversExactlyTheCount(t *testing.T) {
	t.Parallel()
	ids, err := readAll(openStream(t, stub(t, start(t, server.Config{})), &firnv1.IssueStreamRequest{Count: 25_001}))
	if err != nil || !slices.IsSorted(ids) || len(ids) != 25_001 || len(slices.Compact(ids)) != 25_001 {
		t.Errorf("got %d IDs, %v", len(ids), err)
	}
}

func TestStreamWaitsForItsReaderAndThenGivesUp(t *testing.T) {
	t.Parallel()
	s := idserver.StartReady(t, memstore.New(), server.Config{DrainTimeout: time.Hour}, server.WithStallTimeout(3*time.Second))
	stream := openStream(t, stub(t, s), &firnv1.IssueStreamRequest{Count: 1_000_000_000})
	s.AwaitLog(t, "stopped reading")
	if ids, err := readAll(stream); err == nil || len(ids) > 100_000 || s.Metric(t, "firn_ids_total") > 100_000 {
		t.Errorf("an unread stream made %d IDs and ended with %v", len(ids), err)
	}
}

func TestStreamsAreLimited(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{DrainTimeout: time.Millisecond})
	endless := &firnv1.IssueStreamRequest{Count: 1_000_000_000, BatchSize: 2000}
	first := stub(t, s)
	for range server.MaxBulkStreams {
		if _, err := openStream(t, first, endless).Header(); err != nil {
			t.Fatal(err)
		}
	}
	second := stub(t, s)
	_, err := openStream(t, second, endless).Recv()
	wantGRPCError(t, err, "Unavailable", errcode.Overloaded, "256 streams")
	if _, err := second.Issue(t.Context(), &firnv1.IssueRequest{}); err != nil {
		t.Errorf("streams keep out a single call: %v", err)
	}
}

// A starved caller would get nothing until the bulk jobs end, which is never.
func TestBulkCallersDoNotStarveSingleOnes(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{Generator: firn.Config{Layout: layout(t, "time=41,worker=10,sequence=2")}})
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	var bulk sync.WaitGroup
	defer bulk.Wait()
	defer stop()
	var bulkReplies atomic.Int64
	for range 4 {
		ids := stub(t, s)
		bulk.Go(func() {
			for ctx.Err() == nil {
				if _, err := ids.Issue(ctx, &firnv1.IssueRequest{Count: 10_000}); err == nil {
					bulkReplies.Add(1)
				}
			}
		})
	}
	idserver.Eventually(t, "the sequence is saturated", func() bool { return s.Metric(t, "firn_sequence_exhaustions_total") > 10 })

	// A bulk call needs 2,500 ticks. A single one must not queue behind whole calls.
	single := stub(t, s)
	for range 20 {
		if _, err := single.Issue(ctx, &firnv1.IssueRequest{}); err != nil {
			t.Fatal(err)
		}
	}
	if n := bulkReplies.Load(); n >= 20 {
		t.Errorf("20 single calls took as long as %d bulk ones", n)
	}
}
