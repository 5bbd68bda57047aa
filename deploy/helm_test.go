package deploy

import (
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/firnid/firn/internal/testkit/kube"
	"github.com/firnid/firn/internal/testkit/need"
)

const (
	chart     = "helm/firn"
	someImage = "--set=image.repository=registry.example/firn"
)

func helm(t *testing.T) string {
	t.Helper()
	return need.Program(t, "helm", "install conda-forge's kubernetes-helm")
}

func render(t *testing.T, namespace string, values ...string) string {
	t.Helper()
	return quietly(t, helm(t), append([]string{"template", "firn", chart, "--namespace", namespace, someImage}, values...)...)
}

// object returns the first object of a kind, or nil.
func object[T any](t *testing.T, manifests string) *T {
	t.Helper()
	for _, doc := range kube.Documents([]byte(manifests)) {
		if strings.Contains(doc, "\nkind: "+reflect.TypeFor[T]().Name()+"\n") {
			v := new(T)
			check(t, yaml.UnmarshalStrict([]byte(doc), v))
			return v
		}
	}
	return nil
}

func TestChartLints(t *testing.T) {
	quietly(t, helm(t), "lint", "--strict", chart, someImage)
}

func TestWarmPool(t *testing.T) {
	const pool = "--set=warmPool.replicas=4,warmPool.spares=2"
	fixed := render(t, "ids", pool)
	spec := object[appsv1.Deployment](t, fixed).Spec
	if *spec.Replicas != 6 || spec.Strategy.RollingUpdate.MaxUnavailable.String() != "0" {
		t.Errorf("%d replicas, of which a rollout may remove %s", *spec.Replicas, spec.Strategy.RollingUpdate.MaxUnavailable)
	}
	if budget := object[policyv1.PodDisruptionBudget](t, fixed).Spec; budget.MinAvailable.String() != "4" || !reflect.DeepEqual(budget.Selector, spec.Selector) {
		t.Errorf("the disruption budget is %+v", budget)
	}

	scaled := render(t, "ids", pool, "--set=autoscaling.enabled=true")
	if least := *object[autoscalingv2.HorizontalPodAutoscaler](t, scaled).Spec.MinReplicas; least != 6 {
		t.Errorf("the autoscaler goes down to %d replicas", least)
	}
	if object[appsv1.Deployment](t, scaled).Spec.Replicas != nil {
		t.Error("an upgrade would reset the autoscaler's replicas")
	}
}

// The store's own tests run under rbac.yaml.
func TestOneRoleEverywhere(t *testing.T) {
	want := object[rbacv1.Role](t, read(t, "rbac.yaml")).Rules
	for place, manifests := range map[string]string{
		"the chart":      render(t, "ids"),
		"docs/stores.md": strings.NewReplacer("```yaml", "---", "```", "---").Replace(read(t, "../docs/stores.md")),
	} {
		if role := object[rbacv1.Role](t, manifests); role == nil || !reflect.DeepEqual(role.Rules, want) {
			t.Errorf("%s has the role %v, want the rules %v", place, role, want)
		}
	}
}

func TestOtherStoresGetNoClusterAccess(t *testing.T) {
	for _, values := range []string{"--set=store.url=etcd://etcd", "--set=store.urlSecret.name=db"} {
		manifests := render(t, "ids", values)
		if object[rbacv1.Role](t, manifests) != nil || *object[appsv1.Deployment](t, manifests).Spec.Template.Spec.AutomountServiceAccountToken {
			t.Errorf("with %s the pods get a role or a token", values)
		}
	}
}

func TestChartRefuses(t *testing.T) {
	for values, cause := range map[string]string{
		"image.repository=":                                  "set image.repository",
		"store.url=local:/data":                              "same IDs",
		"store.url=postgres://firn:hunter2@db/ids":           "store.passwordSecret",
		"store.url=postgres://firn@db/ids?password=hunter2":  "store.passwordSecret",
		"store.url=etcd://etcd,store.urlSecret.name=db":      "leave out store.url",
		"store.passwordSecret.name=db":                       "needs a store.url",
		"tls.verifyClients=true":                             "needs tls.secretName",
		"warmPool.spares=0":                                  "spares",
		"replicaCount=5":                                     "replicaCount",
		"autoscaling.enabled=true,autoscaling.maxReplicas=2": "warm pool's 3 pods",
	} {
		_, stderr, err := tool(t, helm(t), "template", chart, someImage, "--set="+values)
		if err == nil || !strings.Contains(stderr, cause) || strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: got %v: %s\nwant a refusal that mentions %q", values, err, stderr, cause)
		}
	}
}
