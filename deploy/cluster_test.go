package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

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
		"elsewhere": {[]string{"--set=store.url=kubernetes://records,counters.create={orders --trust-store}"}, "records"},
	} {
		t.Run(name, func(t *testing.T) {
			namespace := name + "-ids"
			if tt.leases != namespace {
				check(t, cluster.CreateNamespace(t.Context(), tt.leases))
			}
			pod := install(t, cluster, namespace, tt.values...)
			useAccount(t, cluster, namespace, pod, tt.leases)
			secrets := madeSecrets(t, cluster, namespace)
			runSetup(t, cluster, namespace, secrets)
			client := trusting(secrets["firn-tls/ca.crt"], "firn-headless."+namespace)
			s, _ := runPod(t, pod, secrets, client)
			if statusOf(t, client, s, secrets["firn-token/tokens"]) != 200 || statusOf(t, client, s, "") != 401 {
				t.Error("want IDs for the chart's token, and for nobody else")
			}

			leases := must(cluster.Do(t.Context(), http.MethodGet, "/apis/coordination.k8s.io/v1/namespaces/"+tt.leases+"/leases", nil))(t)
			if !strings.Contains(string(leases), pod.Name) {
				t.Errorf("no worker record names the pod: %s", leases)
			}
		})
	}

	t.Run("upgrades", func(t *testing.T) { followUpgrades(t, cluster) })

	t.Run("everything", func(t *testing.T) {
		pod := install(t, cluster, "everything", "--values=testdata/everything.yaml", "--set=store.url="+etcd.New(t).URL())
		secrets, client := tlsSecret(t)
		secrets["callers/list"] = "a-token-of-enough-characters\n"
		secrets["public/keys"] = firn(t, "public", "keygen")
		useAccount(t, cluster, "everything", pod, "everything")
		runSetup(t, cluster, "everything", secrets)
		s, env := runPod(t, pod, secrets, client)
		if got := firn(t, "counter", "list"); !strings.Contains(got, "receipts:*") || !strings.Contains(got, "strict") {
			t.Errorf("the counters are %s", got)
		}
		await(t, client, "https://"+s.http+"/metrics")
		resp, err := client.Get("https://" + s.http + "/v1/ids")
		check(t, err)
		resp.Body.Close()
		client.CloseIdleConnections()
		if resp.StatusCode != http.StatusUnauthorized || env["FIRN_WORKER_RANGE"] != "0" || env["FIRN_NODE"] != pod.Spec.NodeName {
			t.Errorf("a stranger gets %s from a server with %q", resp.Status, env)
		}
		for name, want := range map[string]string{
			"FIRN_WITNESS": "kubernetes://everything", "FIRN_COUNTERS": "orders",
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

func followUpgrades(t *testing.T, cluster *kube.Server) {
	const namespace = "upgraded"
	install(t, cluster, namespace)
	first := madeSecrets(t, cluster, namespace)
	replicas := func() int32 { return *fetch[appsv1.Deployment](t, cluster, deploymentPath(namespace)).Spec.Replicas }

	const scaling = "--set=autoscaling.enabled=true"
	upgrade(t, cluster, namespace, "pod-2", scaling)
	if !maps.Equal(madeSecrets(t, cluster, namespace), first) || len(first) != 5 {
		t.Error("an upgrade changed the token or the certificate")
	}
	if len(jobs(t, cluster, namespace)) != 0 {
		t.Error("an upgrade would create a namespace")
	}
	if got := replicas(); got != 3 {
		t.Errorf("turning the autoscaler on left %d replicas", got)
	}

	scale := `{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":"firn"},"spec":{"replicas":7}}`
	must(cluster.Do(t.Context(), http.MethodPut, deploymentPath(namespace)+"/scale", []byte(scale)))(t)
	upgrade(t, cluster, namespace, "pod-3", scaling, "--set=service.type=LoadBalancer,tls.extraNames={ids.example,192.0.2.7}")
	if got := replicas(); got != 7 {
		t.Errorf("an upgrade left %d of the autoscaler's 7 replicas", got)
	}
	last := madeSecrets(t, cluster, namespace)
	pair := must(tls.X509KeyPair([]byte(last["firn-tls/tls.crt"]), []byte(last["firn-tls/tls.key"])))(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(first["firn-tls/ca.crt"]))
	for _, name := range []string{"ids.example", "192.0.2.7", "firn.upgraded.svc"} {
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name}); err != nil {
			t.Errorf("a caller that trusts the first authority: %v", err)
		}
	}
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
