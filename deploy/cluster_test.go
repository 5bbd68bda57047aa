package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/kube"
)

// TestChartInCluster applies the chart to a real API server, under the
// restricted Pod Security level, and then plays the kubelet for one pod.
func TestChartInCluster(t *testing.T) {
	helm(t)
	cluster := kube.New(t)

	for name, tt := range map[string]struct {
		values []string
		leases string
	}{
		"default":   {nil, "default-ids"},
		"elsewhere": {[]string{"--set=store.url=kubernetes://records"}, "records"},
	} {
		t.Run(name, func(t *testing.T) {
			namespace := name + "-ids"
			if tt.leases != namespace {
				check(t, cluster.CreateNamespace(t.Context(), tt.leases))
			}
			pod := install(t, cluster, namespace, tt.values...)
			useAccount(t, cluster, namespace, pod, tt.leases)
			s, _ := runPod(t, pod, nil, new(http.Client))
			s.awaitID(t)

			leases := must(cluster.Do(t.Context(), http.MethodGet, "/apis/coordination.k8s.io/v1/namespaces/"+tt.leases+"/leases", nil))(t)
			if !strings.Contains(string(leases), pod.Name) {
				t.Errorf("no worker record names the pod: %s", leases)
			}
		})
	}

	t.Run("everything", func(t *testing.T) {
		pod := install(t, cluster, "everything", "--values=testdata/everything.yaml", "--set=store.url="+etcd.New(t).URL())
		secrets, client := tlsSecret(t)
		secrets["callers/list"] = "a-token-of-enough-characters\n"
		secrets["public/keys"] = firn(t, "public", "keygen")
		s, env := runPod(t, pod, secrets, client)
		await(t, client, "https://"+s.http+"/metrics")
		resp, err := client.Get("https://" + s.http + "/v1/ids")
		check(t, err)
		resp.Body.Close()
		client.CloseIdleConnections()
		if resp.StatusCode != http.StatusUnauthorized || env["FIRN_WORKER_RANGE"] != "0" || env["FIRN_NODE"] != pod.Spec.NodeName {
			t.Errorf("a stranger gets %s from a server with %q", resp.Status, env)
		}
		for name, want := range map[string]string{
			"FIRN_MAX_LANES": "1", "FIRN_ON_OUTAGE": "coast", "FIRN_MAX_COAST": "2h", "FIRN_ON_BREAK": "stop", "FIRN_COUNTER_RESERVE": "10m",
			"FIRN_BLOCK_SIZE": "100", "FIRN_MAX_BLOCK_SIZE": "1000000", "FIRN_IDLE_TIMEOUT": "11m", "FIRN_MAX_CONNECTION_AGE": "off",
		} {
			if env[name] != want {
				t.Errorf("%s is %q, want %q", name, env[name], want)
			}
		}
		if read(t, env["FIRN_PUBLIC_ID_KEYS"]) != secrets["public/keys"] {
			t.Error("the key file is not the Secret's")
		}
	})

	for _, role := range []string{"store", "witness"} {
		t.Run(role+" secrets", func(t *testing.T) {
			url, variable := "postgres://firn@db/ids?sslrootcert=/etc/firn/"+role+"/ca.crt", "FIRN_"+strings.ToUpper(role)
			secrets := map[string]string{"db/pass": "hunter2", "db/url": url, "db/ca.crt": "authority"}

			pod := install(t, cluster, role+"-password", "--set="+role+".url="+url,
				fmt.Sprintf("--set=%[1]s.filesSecret=db,%[1]s.passwordSecret.name=db,%[1]s.passwordSecret.key=pass", role))
			got := environment(t, pod, secrets)[variable]
			if read(t, match(t, got, ".*&password_file=(.*)")) != "hunter2" || read(t, match(t, got, ".*sslrootcert=(.*)&.*")) != "authority" {
				t.Errorf("the files of %s are not the Secret's", got)
			}
			if env := environment(t, install(t, cluster, role+"-url", "--set="+role+".urlSecret.name=db"), secrets); env[variable] != url {
				t.Errorf("the %s is %q, want %q", role, env[variable], url)
			}
		})
	}

	t.Run("any release name", func(t *testing.T) {
		check(t, cluster.CreateNamespace(t.Context(), "names"))
		for _, release := range []string{"1ids", "2firn", "3", "ids.eu", strings.Repeat("4", 48) + "-long"} {
			apply(t, cluster, "names", quietly(t, helm(t), "template", release, chart, "--namespace=names", someImage, "--set=flowSchema.create=true"))
		}
	})

	t.Run("the production page", func(t *testing.T) { followProductionPage(t, cluster) })

	t.Run("an unrestricted pod is refused", func(t *testing.T) {
		check(t, cluster.CreateNamespace(t.Context(), "lax"))
		lax := strings.Replace(render(t, "lax"), "allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", 1)
		if err := cluster.Apply(t.Context(), "lax", []byte(lax)); err == nil || !strings.Contains(err.Error(), "PodSecurity") {
			t.Errorf("got %v, want a complaint from Pod Security", err)
		}
	})
}

// install applies the chart and, as the controllers would, creates one pod.
func install(t *testing.T, cluster *kube.Server, namespace string, values ...string) corev1.Pod {
	t.Helper()
	check(t, cluster.CreateNamespace(t.Context(), namespace))
	return upgrade(t, cluster, namespace, "firn-pod-1", values...)
}

// upgrade is install in a namespace that exists.
func upgrade(t *testing.T, cluster *kube.Server, namespace, podName string, values ...string) corev1.Pod {
	t.Helper()
	manifests := render(t, namespace, values...)
	apply(t, cluster, namespace, manifests)

	template := object[appsv1.Deployment](t, manifests).Spec.Template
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

// tlsSecret returns the Secret "server", with the standard library's test
// certificate, and a client that trusts it but has none of its own.
func tlsSecret(t *testing.T) (map[string]string, *http.Client) {
	t.Helper()
	web := httptest.NewTLSServer(nil)
	web.Close()
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey))(t)}))
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	return map[string]string{"server/tls.crt": cert, "server/tls.key": key, "server/ca.crt": cert},
		&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}
