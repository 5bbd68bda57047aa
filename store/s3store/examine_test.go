package s3store

import (
	"slices"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/lifecycle"

	"github.com/firnid/firn/internal/testkit/bucket"
	"github.com/firnid/firn/store"
)

func kindsFound(t *testing.T, st *Store) (kinds []store.FindingKind) {
	t.Helper()
	found, err := st.Examine(t.Context())
	check(t, err)
	for _, f := range found {
		t.Log(f)
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

func testExamine(t *testing.T, server *bucket.Server) {
	if got := kindsFound(t, open(t, server.URL())); got != nil {
		t.Errorf("a plain bucket has the findings %v", got)
	}
}

func TestLifecycleAndVersioning(t *testing.T) {
	t.Parallel()
	const name = bucket.Name
	server := bucket.MinIO.New(t)
	st := open(t, server.URL())
	setRule := func(rule lifecycle.Rule) {
		rule.ID, rule.Status = "tidy", minio.Enabled
		check(t, server.Admin.SetBucketLifecycle(t.Context(), name, &lifecycle.Configuration{Rules: []lifecycle.Rule{rule}}))
	}
	for _, c := range []struct {
		filter  lifecycle.Filter
		deletes bool
	}{
		{lifecycle.Filter{}, true},
		{lifecycle.Filter{Prefix: "fi"}, true},
		{lifecycle.Filter{Prefix: "firn/records/payments/"}, true},
		{lifecycle.Filter{Tag: lifecycle.Tag{Key: "temporary", Value: "yes"}}, false},
		{lifecycle.Filter{Prefix: "firn/probes/"}, false},
		{lifecycle.Filter{Prefix: "logs/"}, false},
	} {
		setRule(lifecycle.Rule{RuleFilter: c.filter, Expiration: lifecycle.Expiration{Days: 30}})
		if got := kindsFound(t, st); slices.Contains(got, store.FindingRetention) != c.deletes {
			t.Errorf("a rule for %+v gives the findings %v", c.filter, got)
		}
	}

	check(t, server.Admin.EnableVersioning(t.Context(), name))
	if got := kindsFound(t, st); !slices.Equal(got, []store.FindingKind{store.FindingAdvice}) {
		t.Errorf("versioning gives the findings %v", got)
	}
	check(t, st.Probe(t.Context()))
	setRule(lifecycle.Rule{NoncurrentVersionExpiration: lifecycle.NoncurrentVersionExpiration{NoncurrentDays: 1}})
	if got := kindsFound(t, st); got != nil {
		t.Errorf("versioning with a rule for old versions gives the findings %v", got)
	}
}
