package kubestore

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

// Examine implements [store.Examiner]. It reports the verbs that the account lacks.
func (s *Store) Examine(ctx context.Context) ([]store.Finding, error) {
	if err := s.made(); err != nil {
		return nil, err
	}
	if err := errs.ContextErr(ctx); err != nil {
		return nil, err
	}
	var found []store.Finding
	for _, verb := range []string{"get", "list", "create", "update"} {
		allowed, err := s.client.may(ctx, verb)
		if err != nil {
			return nil, s.client.explain(ctx, err)
		}
		if !allowed {
			found = append(found, store.Finding{
				Kind:   store.FindingRights,
				Cause:  fmt.Sprintf("this account may not %s leases in namespace %q", verb, s.client.namespace),
				Remedy: "bind it to the role in deploy/rbac.yaml",
			})
		}
	}
	return found, nil
}

// ServerID implements [store.ServerNamer]. The role cannot read the cluster's
// own ID, but every service account may read the keys that sign its tokens.
func (s *Store) ServerID(ctx context.Context) (string, error) {
	if err := cmp.Or(s.made(), errs.ContextErr(ctx)); err != nil {
		return "", err
	}
	request := s.client.rest.Get().AbsPath("/openid/v1/jwks").SetHeader("Accept", "*/*").MaxRetries(0)
	result, _, err := await(ctx, request)
	if err != nil {
		return "", s.client.explain(ctx, err)
	}
	keys, err := result.Raw()
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return "kubernetes:" + s.client.rest.Get().URL().String(), nil
	}
	if err != nil {
		return "", s.client.explain(ctx, err)
	}
	return "kubernetes:" + hash(string(keys)), nil
}

// may asks for a self-review, which every account is allowed.
func (c *client) may(ctx context.Context, verb string) (bool, error) {
	question := fmt.Appendf(nil, `{"spec": {"resourceAttributes":
		{"namespace": %q, "group": "coordination.k8s.io", "resource": "leases", "verb": %q}}}`, c.namespace, verb)
	result, _, err := await(ctx, c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").MaxRetries(0).
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(question))
	if err != nil {
		return false, err
	}
	reply, err := result.Raw()
	if err != nil {
		return false, err
	}
	var review struct{ Status struct{ Allowed bool } }
	err = json.Unmarshal(reply, &review)
	return review.Status.Allowed, err
}
