package kubestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

// Open returns the store at a URL:
//
//	kubernetes://NAMESPACE[?kubeconfig=PATH][&context=NAME]
//
// Without kubeconfig it looks where kubectl does: in $KUBECONFIG or
// ~/.kube/config, and failing those at the pod's service account.
//
// Open connects on first use, so it succeeds while the API server is down.
func Open(ctx context.Context, url string, opts Options) (*Store, error) {
	if err := errs.ContextErr(ctx); err != nil {
		return nil, err
	}
	config, namespace, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnusable, err)
	}
	return New(config, namespace, opts)
}

func parseURL(url string) (config *rest.Config, namespace string, err error) {
	u, err := storeconf.Parse(url, "kubernetes")
	if err != nil {
		return nil, "", err
	}
	// The namespace has no default: two namespaces are two ID spaces.
	if len(u.Hosts) != 1 || strings.Contains(u.Hosts[0], ":") || u.Path != "" || strings.Contains(url, "@") {
		return nil, "", errors.New("a Kubernetes store URL names a namespace and no server or user; write kubernetes://NAMESPACE")
	}
	namespace = strings.ToLower(u.Hosts[0])
	if err := checkNamespace(namespace); err != nil {
		return nil, "", err
	}
	path, contextName := u.Take("kubeconfig"), u.Take("context")
	if err := u.Done(); err != nil {
		return nil, "", err
	}
	config, err = loadConfig(path, contextName)
	return config, namespace, err
}

// loadFailure keeps the harmless part of an error of client-go's loader, whose
// whole text may quote the file's tokens.
func loadFailure(err error) string {
	harmless := regexp.MustCompile(`no such file or directory|cannot find the (file|path)|permission denied|is a directory|yaml: line \d+|duplicate name "[^"]*"`)
	return cmp.Or(harmless.FindString(err.Error()), "it is not a kubeconfig")
}

// loadConfig never falls back from a kubeconfig that was named to another
// cluster, as client-go's deferred loader would.
func loadConfig(path, contextName string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = path, nil, false
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig %s: %s", strings.Join(rules.GetLoadingPrecedence(), ", "), loadFailure(err))
	}
	if path == "" && contextName == "" && len(file.Clusters) == 0 {
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			return nil, errors.New("found no kubeconfig, and this is not a pod; set KUBECONFIG or add ?kubeconfig=PATH")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the pod's service account; is automountServiceAccountToken off? %w", err)
		}
		return config, nil
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, contextName, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("the kubeconfig selects no cluster; set its current-context or add ?context=NAME")
	}
	if err != nil && strings.Contains(err.Error(), "'proxy-url'") { // client-go quotes it, password and all
		return nil, errors.New("the kubeconfig's proxy-url is not an http://, https:// or socks5:// URL")
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return config, nil
}
