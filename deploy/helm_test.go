package deploy

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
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
	if !strings.Contains(strings.Join(values, " "), "tls.") { // making keys takes most of a run's time
		values = append(values, "--set=tls.secretName=given")
	}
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
	if budget := object[policyv1.PodDisruptionBudget](t, scaled).Spec; budget.MaxUnavailable.String() != "2" || budget.MinAvailable != nil {
		t.Errorf("with the autoscaler, the disruption budget is %+v", budget)
	}
}

func TestScalingIn(t *testing.T) {
	for values, want := range map[string]struct{ disabled, watchesCoasting bool }{
		"generator.onOutage=":                                         {},
		"generator.onOutage=coast":                                    {disabled: true},
		"generator.onOutage=coast,autoscaling.scaleIn=always":         {},
		"generator.onOutage=coast,autoscaling.scaleIn=unlessCoasting": {watchesCoasting: true},
	} {
		spec := object[autoscalingv2.HorizontalPodAutoscaler](t, render(t, "ids", "--set=autoscaling.enabled=true,"+values)).Spec
		policy := spec.Behavior.ScaleDown.SelectPolicy
		disabled := policy != nil && *policy == autoscalingv2.DisabledPolicySelect
		watches := slices.ContainsFunc(spec.Metrics, func(m autoscalingv2.MetricSpec) bool { return m.Pods != nil && m.Pods.Metric.Name == "firn_coasting" })
		if disabled != want.disabled || watches != want.watchesCoasting {
			t.Errorf("%s: disabled is %v and watching is %v, want %+v", values, disabled, watches, want)
		}
	}
}

func TestOneServiceReachesUnreadyPods(t *testing.T) {
	services := map[string]corev1.ServiceSpec{}
	for _, doc := range kube.Documents([]byte(render(t, "ids", "--set=service.respPort=6380"))) {
		if s := object[corev1.Service](t, doc); s != nil {
			if services[s.Name] = s.Spec; s.Spec.PublishNotReadyAddresses != (s.Name == "firn-all") {
				t.Errorf("%s has publishNotReadyAddresses %v", s.Name, s.Spec.PublishNotReadyAddresses)
			}
		}
	}
	ready, all := services["firn"], services["firn-all"]
	if len(all.Ports) != 3 || !reflect.DeepEqual(ready.Selector, all.Selector) || !slices.EqualFunc(ready.Ports, all.Ports, func(a, b corev1.ServicePort) bool {
		return a.Port == b.Port && a.TargetPort == b.TargetPort && a.Name != b.Name
	}) {
		t.Errorf("the Services differ:\n%+v\n%+v", ready, all)
	}
}

func TestOneFlowSchemaEverywhere(t *testing.T) {
	want := object[flowcontrolv1.FlowSchema](t, read(t, "flowschema.yaml")).Spec
	if got := object[flowcontrolv1.FlowSchema](t, render(t, "ids", "--set=flowSchema.create=true")).Spec; !reflect.DeepEqual(got, want) {
		t.Errorf("the chart has %+v, want %+v", got, want)
	}
	if object[flowcontrolv1.FlowSchema](t, render(t, "ids")) != nil {
		t.Error("a default install needs cluster-wide rights")
	}
}

func TestRoleForEachStoreOfLeases(t *testing.T) {
	var namespaces []string
	for _, doc := range kube.Documents([]byte(render(t, "ids", "--set=witness.url=kubernetes://records"))) {
		if binding := object[rbacv1.RoleBinding](t, doc); binding != nil {
			namespaces = append(namespaces, binding.Namespace)
		}
	}
	if slices.Sort(namespaces); !slices.Equal(namespaces, []string{"ids", "records"}) {
		t.Errorf("the account has roles in %q", namespaces)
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
	for _, values := range []string{"--set=store.url=etcd://etcd,witness.none=true", "--set=store.urlSecret.name=db,witness.urlSecret.name=b",
		"--set=store.url=etcd://etcd,witness.url=kubernetes://ids?kubeconfig=/etc/firn/witness/config"} {
		manifests := render(t, "ids", values)
		if object[rbacv1.Role](t, manifests) != nil || *object[appsv1.Deployment](t, manifests).Spec.Template.Spec.AutomountServiceAccountToken {
			t.Errorf("with %s the pods get a role or a token", values)
		}
	}
}

func TestChartVariables(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]map[string]string{
		"log.level=info":                                     {"FIRN_WITNESS": "", "GOMEMLIMIT": "429496729", "FIRN_ALLOW_ANONYMOUS": ""},
		"store.url=kubernetes://records":                     {"FIRN_WITNESS": ""},
		"store.urlSecret.name=db":                            {"FIRN_WITNESS": "kubernetes://ids"},
		"resources.limits.memory=1.5G":                       {"GOMEMLIMIT": "1200000000"},
		"resources.limits.memory=500000000":                  {"GOMEMLIMIT": "400000000"},
		"resources.limits=null":                              {"GOMEMLIMIT": ""},
		"extraEnv[0].name=GOMEMLIMIT,extraEnv[0].value=1GiB": {"GOMEMLIMIT": "1GiB"},
		"tls.allowPlaintext=true": {
			"FIRN_TLS_CERT": "", "FIRN_ALLOW_PLAINTEXT_TOKENS": "true", "FIRN_TOKEN_FILE": "/etc/firn/auth/tokens",
		},
		"auth.allowAnonymous=true": {"FIRN_TOKEN_FILE": "", "FIRN_ALLOW_ANONYMOUS": "true"},
	} {
		got := map[string]string{}
		for _, v := range object[appsv1.Deployment](t, render(t, "ids", "--set="+values)).Spec.Template.Spec.Containers[0].Env {
			got[v.Name] += v.Value // so that a variable that is set twice shows
		}
		for name, value := range want {
			if got[name] != value {
				t.Errorf("with %s, %s is %q, want %q", values, name, got[name], value)
			}
		}
	}
}

func TestChartRefuses(t *testing.T) {
	for values, cause := range map[string]string{
		"image.repository=":                                              "set image.repository",
		"store.url=local:/data":                                          "same IDs",
		"store.url=postgres://firn:hunter2@db/ids":                       "store.passwordSecret",
		"store.url=postgres://firn@db/ids?password=hunter2":              "store.passwordSecret",
		"store.url=etcd://etcd,store.urlSecret.name=db":                  "leave out store.url",
		"store.passwordSecret.name=db":                                   "needs a store.url",
		"witness.url=local:/data":                                        "witness.url cannot be local",
		"witness.url=mysql://firn:hunter2@db/ids":                        "witness.passwordSecret",
		"witness.passwordSecret.name=db":                                 "needs a witness.url",
		"witness.filesSecret=db":                                         "needs witness.url",
		"witness.url=kubernetes://":                                      "names no namespace",
		"witness.url=kubernetes://default":                               "another store",
		"store.url=etcd://etcd,witness.url=etcd://etcd":                  "another store",
		"counters.create={orders}":                                       "add --trust-store",
		"witness.none=true,witness.url=etcd://etcd":                      "leave out witness.url",
		"auth.allowAnonymous=true,auth.tokenSecret.name=a":               "asks for no credentials",
		"tls.allowPlaintext=true,tls.secretName=a":                       "turns TLS off",
		"tls.secretName=a,tls.extraNames={b}":                            "that the chart makes",
		"service.type=NodePort,auth.allowAnonymous=true":                 "outside the cluster",
		"service.type=LoadBalancer,tls.allowPlaintext=true":              "outside the cluster",
		"store.url=etcd://etcd,witness.none=true,flowSchema.create=true": "keeps Leases",
		"generator.maxCoast=1h":                                          "needs generator.onOutage",
		"tls.verifyClients=true":                                         "needs tls.secretName",
		"warmPool.spares=0":                                              "spares",
		"replicaCount=5":                                                 "replicaCount",
		"autoscaling.enabled=true,autoscaling.maxReplicas=2":             "warm pool's 3 pods",
	} {
		_, stderr, err := tool(t, helm(t), "template", chart, someImage, "--set="+values)
		if err == nil || !strings.Contains(stderr, cause) || strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: got %v: %s\nwant a refusal that mentions %q", values, err, stderr, cause)
		}
	}
}
