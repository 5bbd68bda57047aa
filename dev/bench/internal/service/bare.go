package service

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc"

	firnv1 "github.com/firnid/firn/api/firn/v1"
)

// constantID is as long as an ID of the default layout's first years.
const constantID = 129791953081090705

// serveBare answers with ready-made replies, under each library's defaults.
func serveBare(httpAddr, grpcAddr string) error {
	listener, err := net.Listen("tcp", grpcAddr)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	firnv1.RegisterIDServiceServer(server, &bareService{
		one:     &firnv1.IssueResponse{Ids: []int64{constantID}},
		hundred: &firnv1.IssueResponse{Ids: slices.Repeat([]int64{constantID}, 100)},
	})
	failed := make(chan error, 2)
	go func() { failed <- server.Serve(listener) }()

	one, hundred := constantReply(1), constantReply(100)
	go func() {
		failed <- http.ListenAndServe(httpAddr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery == "count=100" {
				hundred(w, r)
			} else {
				one(w, r)
			}
		}))
	}()
	return <-failed
}

func constantReply(count int) http.HandlerFunc {
	ids := slices.Repeat([]string{strconv.FormatInt(constantID, 10)}, count)
	body := []byte(`{"ids":["` + strings.Join(ids, `","`) + "\"]}\n")
	contentType, length := []string{"application/json"}, []string{strconv.Itoa(len(body))}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"], w.Header()["Content-Length"] = contentType, length
		_, _ = w.Write(body) // the caller has gone
	}
}

type bareService struct {
	firnv1.UnimplementedIDServiceServer
	one, hundred *firnv1.IssueResponse
}

func (b *bareService) Issue(_ context.Context, req *firnv1.IssueRequest) (*firnv1.IssueResponse, error) {
	if req.Count == 100 {
		return b.hundred, nil
	}
	return b.one, nil
}
