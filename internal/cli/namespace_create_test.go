package cli

import (
	"os"
	"testing"
)

func TestNamespaceCreate(t *testing.T) {
	sandbox(t)
	run(t, "", "gen --namespace payments").ok()
	run(t, "", "gen --namespace paymnets").fails(1, "which has payments.").fails(1, "lost data")
	run(t, "", "counter create orders").fails(1, "firn namespace create")
	run(t, "", "layout set wide").fails(1, "firn namespace create")

	const create = "namespace create Orders --layout tsid --floor 1000 --json"
	made := run(t, "", create).fails(0, "before its epoch, 2020-01-01")
	made.mentions(`"namespace":"orders"`, `"layout":"tsid"`, `"floor":"1000"`)
	run(t, "", create).mentions(made.stdout)
	run(t, "", "gen --namespace orders --must-exist").ok()
	run(t, "", "namespace create orders --layout wide").fails(1, "exists with tsid")
	run(t, "", "namespace create default").fails(0, "before its epoch, 2026-01-01")
	run(t, "", "namespace create").fails(2, "NAME is missing")
	run(t, "", "namespace retire orders").ok()
	run(t, "", create).fails(1, "retired")
}

func TestTheDefaultStoreIsRefusedWhereItWouldMislead(t *testing.T) {
	dir := sandbox(t)
	for _, line := range []string{
		"recover", "witness require", "witness drop --force", "workers reserve 1 --for x", "workers unreserve 1",
	} {
		run(t, "", line).fails(2, "--store")
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	for _, line := range []string{"gen", "gen --counter a", "counter create a", "namespace create a", "layout set wide"} {
		run(t, "", line).fails(2, "this is Kubernetes")
	}
	run(t, "", "gen --kind uuid7").ok()
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("created %v", files)
	}
	run(t, "", "gen -n 5 --store local:").ok()
}
