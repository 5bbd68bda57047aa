package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/firnid/firn/internal/testkit/kube"
)

// This file plays the controllers and the kubelet, which the test cluster lacks.

// install runs Helm and, as the controllers would, creates one pod.
func install(t *testing.T, cluster *kube.Server, namespace string, values ...string) corev1.Pod {
	t.Helper()
	check(t, cluster.CreateNamespace(t.Context(), namespace))
	return upgrade(t, cluster, namespace, "firn-pod-1", values...)
}

// upgrade is install in a namespace that exists.
func upgrade(t *testing.T, cluster *kube.Server, namespace, podName string, values ...string) corev1.Pod {
	t.Helper()
	quietly(t, helm(t), append([]string{
		"upgrade", "--install", "firn", chart, someImage,
		"--namespace", namespace, "--kubeconfig", must(cluster.AdminKubeconfig())(t),
	}, values...)...)

	template := fetch[appsv1.Deployment](t, cluster, deploymentPath(namespace)).Spec.Template
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: podName, Labels: template.Labels}, Spec: template.Spec}
	pod.Spec.NodeName = "machine-1"
	must(cluster.Do(t.Context(), http.MethodPost, "/api/v1/namespaces/"+namespace+"/pods", must(json.Marshal(pod))(t)))(t)
	return pod
}

// apply also takes a FlowSchema, which has no namespace.
func apply(t *testing.T, cluster *kube.Server, namespace, manifests string) {
	t.Helper()
	for _, doc := range kube.Documents([]byte(manifests)) {
		if schema := object[flowcontrolv1.FlowSchema](t, doc); schema != nil {
			path := "/apis/" + schema.APIVersion + "/flowschemas/" + schema.Name + "?fieldManager=test&fieldValidation=Strict"
			must(cluster.Do(t.Context(), http.MethodPatch, path, []byte(doc)))(t)
		} else {
			check(t, cluster.Apply(t.Context(), namespace, []byte(doc)))
		}
	}
}

// useAccount gives the test the token of a pod, once that may use the Leases of a namespace.
func useAccount(t *testing.T, cluster *kube.Server, namespace string, pod corev1.Pod, leases string) {
	t.Helper()
	if !*pod.Spec.AutomountServiceAccountToken {
		t.Fatal("the pod has no token")
	}
	check(t, cluster.AwaitAccess(t.Context(), namespace+":"+pod.Spec.ServiceAccountName, leases))
	token := must(cluster.Token(t.Context(), namespace, pod.Spec.ServiceAccountName))(t)
	t.Setenv("KUBECONFIG", must(cluster.Kubeconfig(cluster.Addr(), token))(t))
}

// environment mounts a pod's Secrets, given as "NAME/KEY", under a temporary
// root, and returns its variables with their paths moved there.
func environment(t *testing.T, pod corev1.Pod, secrets map[string]string) map[string]string {
	t.Helper()
	root, container := t.TempDir(), pod.Spec.Containers[0]
	volumes := map[string]*corev1.SecretVolumeSource{}
	for _, v := range pod.Spec.Volumes {
		volumes[v.Name] = v.Secret
	}
	var moves []string
	for _, mount := range container.VolumeMounts {
		dir, source := filepath.Join(root, mount.Name), volumes[mount.Name]
		check(t, os.Mkdir(dir, 0o700))
		moves = append(moves, mount.MountPath+"/", dir+"/")
		items := source.Items
		for name := range secrets {
			if key, ok := strings.CutPrefix(name, source.SecretName+"/"); ok && len(source.Items) == 0 {
				items = append(items, corev1.KeyToPath{Key: key, Path: key})
			}
		}
		for _, item := range items {
			check(t, os.WriteFile(filepath.Join(dir, item.Path), []byte(secrets[source.SecretName+"/"+item.Key]), 0o600))
		}
	}

	env := map[string]string{}
	for _, v := range container.Env {
		switch from := v.ValueFrom; {
		case v.Name == "GOMEMLIMIT": // Go reads it only as a process starts
		case from == nil:
			env[v.Name] = strings.NewReplacer(moves...).Replace(v.Value)
		case from.FieldRef != nil:
			env[v.Name] = map[string]string{"metadata.name": pod.Name, "spec.nodeName": pod.Spec.NodeName}[from.FieldRef.FieldPath]
		default:
			env[v.Name] = secrets[from.SecretKeyRef.Name+"/"+from.SecretKeyRef.Key]
		}
	}
	return env
}

// runPod starts a pod's server and waits for each of its probes to pass.
func runPod(t *testing.T, pod corev1.Pod, secrets map[string]string, client *http.Client) (server, map[string]string) {
	t.Helper()
	container, env := pod.Spec.Containers[0], environment(t, pod, secrets)
	for _, port := range container.Ports {
		if listens := env["FIRN_"+strings.ToUpper(port.Name)]; listens != fmt.Sprint(":", port.ContainerPort) {
			t.Errorf("port %s is %d, but the server listens on %q", port.Name, port.ContainerPort, listens)
		}
	}
	s := startServer(t, container.Args, env)
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		addr := map[string]string{"http": s.http, "grpc": s.grpc}[probe.HTTPGet.Port.String()]
		await(t, client, strings.ToLower(string(probe.HTTPGet.Scheme))+"://"+addr+probe.HTTPGet.Path)
	}
	return s, env
}

func fetch[T any](t *testing.T, cluster *kube.Server, path string) (object T) {
	t.Helper()
	check(t, json.Unmarshal(must(cluster.Do(t.Context(), http.MethodGet, path, nil))(t), &object))
	return object
}

func deploymentPath(namespace string) string {
	return "/apis/apps/v1/namespaces/" + namespace + "/deployments/firn"
}

func jobs(t *testing.T, cluster *kube.Server, namespace string) []batchv1.Job {
	t.Helper()
	return fetch[batchv1.JobList](t, cluster, "/apis/batch/v1/namespaces/"+namespace+"/jobs").Items
}

// runSetup runs the containers of the chart's Job, in order.
func runSetup(t *testing.T, cluster *kube.Server, namespace string, secrets map[string]string) {
	t.Helper()
	found := jobs(t, cluster, namespace)
	if len(found) != 1 {
		t.Fatalf("there are %d Jobs", len(found))
	}
	pod := corev1.Pod{Spec: found[0].Spec.Template.Spec}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		pod.Spec.Containers = []corev1.Container{container}
		setVariables(t, environment(t, pod, secrets))
		firn(t, container.Args...)
	}
}

// madeSecrets returns the Secrets that the chart has made, as "NAME/KEY".
func madeSecrets(t *testing.T, cluster *kube.Server, namespace string) map[string]string {
	t.Helper()
	path := "/api/v1/namespaces/" + namespace + "/secrets?labelSelector=app.kubernetes.io/name=firn"
	secrets := map[string]string{}
	for _, secret := range fetch[corev1.SecretList](t, cluster, path).Items {
		for key, value := range secret.Data {
			secrets[secret.Name+"/"+key] = string(value)
		}
	}
	return secrets
}

// trusting returns a client that takes a server for host, if an authority vouches for that.
func trusting(authority, host string) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(authority))
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: host}}}
}

// statusOf asks a server for an ID with a token.
func statusOf(t *testing.T, client *http.Client, s server, token string) int {
	t.Helper()
	defer client.CloseIdleConnections()
	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+s.http+"/v1/ids", nil))(t)
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	resp, err := client.Do(req)
	check(t, err)
	defer resp.Body.Close()
	return resp.StatusCode
}
