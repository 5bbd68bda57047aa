package cli

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/lifecycle"

	"github.com/firnid/firn/internal/cli/doctor"
	"github.com/firnid/firn/internal/testkit/bucket"
)

func TestBucketIsTriedAndExamined(t *testing.T) {
	server := bucket.MinIO.New(t)
	sandbox(t)
	// Through this address, every racing writer seems to win.
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Addr()})
	relay.Transport = &http.Transport{DisableKeepAlives: true}
	relay.ModifyResponse = func(reply *http.Response) error {
		if reply.StatusCode == http.StatusPreconditionFailed {
			reply.StatusCode = http.StatusOK
			reply.Header.Set("ETag", `"another"`)
		}
		return nil
	}
	front := httptest.NewServer(relay)
	defer front.Close()
	faulty := bucket.URL(front.Listener.Addr().String(), "firn")

	const refusal = "conditional writes do not work"
	run(t, "", "namespace create default --store "+faulty).fails(1, refusal)
	run(t, "", "namespace create default --store local:main").ok()
	run(t, "", "witness require --store local:main --witness "+faulty).fails(1, refusal)
	run(t, "", "doctor --json --store "+faulty).finds(doctor.Problem, refusal)

	both := " --store local:main --witness " + server.URL()
	run(t, "", "witness require"+both).ok()
	run(t, "", "doctor --json"+both).finds(doctor.OK, "s3://admin@ids/firn answers")
	rule := lifecycle.Rule{ID: "tidy", Status: minio.Enabled, Expiration: lifecycle.Expiration{Days: 30}}
	rules := &lifecycle.Configuration{Rules: []lifecycle.Rule{rule}}
	if err := server.Admin.SetBucketLifecycle(t.Context(), bucket.Name, rules); err != nil {
		t.Fatal(err)
	}
	run(t, "", "doctor --json"+both).finds(doctor.Problem, `rule "tidy" deletes records`)

	dropped, mistaken := run(t, "", "witness drop "+server.URL()+both), run(t, "", "witness drop "+faulty+both)
	dropped.mentions("dropped    s3://admin@ids/firn")
	mistaken.fails(2, "neither the store")
	for _, r := range []result{dropped, mistaken} {
		if strings.Contains(r.stdout+r.stderr, bucket.Secret) {
			t.Errorf("firn %s shows the secret:\n%s%s", r.line, r.stdout, r.stderr)
		}
	}
}
