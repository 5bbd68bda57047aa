package flags

import "os"

// RequireNamedStore is for a command that a fleet depends on. On this user's own store it would report success
// and protect nothing.
func (s *Shared) RequireNamedStore() error {
	if s.StoreNamed() {
		return nil
	}
	return Usagef("name the store that the namespace's processes share with --store; --store local: is this user's own")
}

// RefuseDefaultStoreInPod is for a command that issues IDs or sets up a namespace. Each pod has a default store of
// its own, which is gone with the pod.
func (s *Shared) RefuseDefaultStoreInPod() error {
	if s.StoreNamed() || os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return nil
	}
	return Usagef("no store is named, and this is Kubernetes: the default store is this pod's disk, so another pod " +
		"would issue the same IDs; name a shared one with --store, " +
		"or give --store local: for IDs that you will not keep")
}
