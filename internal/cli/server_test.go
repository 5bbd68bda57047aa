package cli

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/storeurl"
)

func TestCommandsThroughTheService(t *testing.T) {
	dir := sandbox(t)
	direct := " --namespace pay --store local:store"
	run(t, "", "namespace create default --store local:store").ok()
	run(t, "", "namespace create --layout js53"+direct).ok()
	old := strings.TrimSpace(run(t, "", "gen --node before"+direct).ok())
	run(t, "", "layout set default"+direct).ok()
	run(t, "", "workers reserve 900-999 --for asia"+direct).ok()
	writeFile(t, "keys", run(t, "", "public keygen").ok())
	public := strings.TrimSpace(run(t, "", "public encode --key-file keys --prefix ord", old).ok())
	writeFile(t, "token", idserver.Token)
	writeFile(t, "callers", fmt.Sprintf(`callers: [{name: ops, token_sha256: ["%x"], allow: [{namespace: pay, actions: [read, admin, public], counters: ["*"]}]}]`,
		sha256.Sum256([]byte(idserver.Token))))
	st, err := storeurl.Open(t.Context(), "local:"+dir+"/store")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	s := idserver.StartReady(t, st, server.Config{CallersFile: "callers", PublicIDKeyFile: "keys"})
	via := " --namespace pay --server-token-file token --server 127.0.0.1:" + idserver.HangUpPort(t) + "," + s.GRPC

	run(t, "", "counter create orders --start 0 --strict --json"+via).prints(`{"name":"orders","next":"0","strict":true}` + "\n")
	run(t, "", "counter create orders"+via).fails(1, "already exists")
	run(t, "", "counter create inv:* --max-keys 7"+via).mentions("family with 0 of 7 keys")
	run(t, "", "counter raise orders 50"+via).mentions("50")
	run(t, "", "counter retire orders"+via).mentions("strict, retired")
	run(t, "", "counter revive orders --json"+via).prints(`{"name":"orders","next":"50","strict":true}` + "\n")
	for _, line := range []string{"counter list", "counter show inv:*", "decode --json " + old} {
		run(t, "", line+via).prints(run(t, "", line+direct).ok())
	}
	run(t, "", "decode --json "+public+via).mentions(`"id":"`+old, `"layout":"js53"`, `"public_id":"`+public, `"node":"before"`)
	if r := run(t, "", "decode inv"+public[3:]+" "+old+via).fails(1, ""); !strings.Contains(r.stdout, "before") {
		t.Errorf("a bad public ID stopped the rest: %+v", r)
	}
	run(t, "", "workers"+via).mentions("before", "reserved 900-999 for asia", "in namespace pay (layout default)")

	run(t, "", "workers --server "+s.GRPC).fails(1, "--server-token-file")
	run(t, "", "workers --server-token-file token --server "+s.GRPC).fails(1, "lacks the right read")
	run(t, "", "counter list --server "+strings.TrimPrefix(s.URL, "http://")).fails(1, "answers in HTTP")
	run(t, "", "counter list --store local:store --server "+s.GRPC).fails(2, "--store has no effect")
	for _, command := range []string{"gen", "workers"} { // refused before any I/O
		run(t, "", command+" --server-token-file token --server firn.invalid").fails(2, "--server-allow-plaintext-tokens")
	}
	run(t, "", "decode 1 --server-tls").fails(2, "without --server")
	t.Setenv("FIRN_SERVER", s.GRPC)
	run(t, "", "counter list"+direct).mentions("orders")
}
