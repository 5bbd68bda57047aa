package s3store

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/firnid/firn/internal/testkit/bucket"
	"github.com/firnid/firn/store"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string][3]string{
		"s3://ids?region=eu-west-1":                           {"s3://ids/firn", "ids", "https://s3.amazonaws.com"},
		"S3://ids/a/b.c/?endpoint=s3.eu-west-1.amazonaws.com": {"s3://ids/a/b.c", "ids", "https://s3.eu-west-1.amazonaws.com"},
		"s3://k:s@ids/a?endpoint=HTTP://Minio:9000/":          {"s3://ids/a at minio:9000", "minio:9000", "http://minio:9000"},
	} {
		st := open(t, url) // Open does not connect.
		if got := [3]string{st.name, st.server, st.reader.EndpointURL().String()}; got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
	for url, cause := range map[string]string{
		"s3://":                                    "names one bucket",
		"s3://minio:9000/ids":                      "endpoint=https://HOST:PORT",
		"s3://IDs?region=r":                        "lower case",
		"s3://ids":                                 "add ?region=REGION",
		"s3://ids/a//b?region=r":                   "an S3 prefix is",
		"s3://ids/a/../b?region=r":                 "an S3 prefix is",
		"s3://ids?region=eu west":                  "like eu-west-1",
		"s3://ids?endpoint=ftp://host":             "is not https://HOST",
		"s3://ids?endpoint=https://host/ids":       "is not https://HOST",
		"s3://ids?endpoint=http://host&tls=true":   "starts with http://",
		"s3://key@ids?region=r":                    "both an access key and its secret",
		"s3://k:my-password@ids?region=r&bucket=b": `"bucket"`,
	} {
		_, err := Open(t.Context(), url)
		wantUnusable(t, err, cause)
	}
}

// documentedRole returns credentials that have the policy in the manual, and no other right.
func documentedRole(t *testing.T, server *bucket.Server) credentials.Value {
	page, err := os.ReadFile("../../docs/stores.md")
	check(t, err)
	_, policy, _ := strings.Cut(string(page), "```json\n")
	policy, _, _ = strings.Cut(policy, "```")
	role, err := credentials.NewSTSAssumeRole("http://"+server.Addr(), credentials.STSAssumeRoleOptions{
		AccessKey: bucket.AccessKey, SecretKey: bucket.Secret, Policy: strings.ReplaceAll(policy, "acme-ids", bucket.Name),
	})
	check(t, err)
	value, err := role.GetWithContext(nil)
	check(t, err)
	return value
}

func TestCredentials(t *testing.T) {
	server := bucket.MinIO.New(t)
	url := "s3://" + bucket.Name + "/firn?endpoint=http://" + server.Addr()
	role := documentedRole(t, server)

	t.Run("None", func(t *testing.T) { wantUnusable(t, get(t, open(t, url)), "found no AWS credentials") })

	t.Run("DocumentedPolicy", func(t *testing.T) {
		t.Setenv("AWS_ACCESS_KEY_ID", role.AccessKeyID)
		t.Setenv("AWS_SECRET_ACCESS_KEY", role.SecretAccessKey)
		t.Setenv("AWS_SESSION_TOKEN", role.SessionToken)
		st := open(t, url)
		_, listErr := st.List(t.Context(), store.ListRequest{Prefix: "a/"})
		check(t, errors.Join(listErr, get(t, st), create(t, st, "a/b"), st.Probe(t.Context())))
		if got := kindsFound(t, st); got != nil {
			t.Errorf("got the findings %v", got)
		}
		if st.writer.RemoveObject(t.Context(), bucket.Name, st.objectName("a/b"), minio.RemoveObjectOptions{}) == nil {
			t.Error("the policy lets a record be deleted")
		}
		wantUnusable(t, open(t, strings.Replace(url, "/firn", "/other", 1)).Probe(t.Context()), "s3:PutObject")
	})

	t.Run("SharedFile", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "credentials")
		profile := "[default]\naws_access_key_id = " + bucket.AccessKey + "\naws_secret_access_key = " + bucket.Secret + "\n"
		check(t, os.WriteFile(file, []byte(profile), 0o600))
		t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
		check(t, get(t, open(t, url)))
	})

	t.Run("TaskRole", func(t *testing.T) {
		var down atomic.Bool
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if down.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			// These are due for a refresh at once.
			_ = json.NewEncoder(w).Encode(map[string]any{
				"AccessKeyId": role.AccessKeyID, "SecretAccessKey": role.SecretAccessKey, "Token": role.SessionToken,
				"Expiration": time.Now().Add(-time.Second),
			})
		}))
		defer agent.Close()
		t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.URL)
		st := open(t, url)
		check(t, get(t, st))
		down.Store(true)
		if err := get(t, st); err == nil || errors.Is(err, store.ErrUnusable) {
			t.Errorf("a failed refresh gave %v, want a passing error", err)
		}
		down.Store(false)
		check(t, get(t, st))
	})
}
