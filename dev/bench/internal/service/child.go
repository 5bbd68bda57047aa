package service

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/firnid/firn/internal/cli/serve"
	"github.com/firnid/firn/internal/testkit/proc"
)

const roleVariable = "BENCH_SERVER"

// Child turns this process into a server, if Measure started it as one, and
// then never returns.
func Child() {
	var err error
	switch os.Getenv(roleVariable) {
	case "firn":
		cmd := serve.Command(serve.Options{})
		cmd.SetArgs(os.Args[1:])
		err = cmd.Execute()
	case "bare":
		err = serveBare(os.Args[2], os.Args[4])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// child is a running server.
type child struct {
	*proc.Process
	http, grpc, resp, dir string
	// token is what callers must show, if anything.
	token string
}

func startFirn(lanes int) (*child, error) {
	return start("firn", "--store", "local:store", "--lanes", strconv.Itoa(lanes), "--ttl", "30s")
}

func startBare() (*child, error) { return start("bare") }

func start(role string, args ...string) (c *child, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c = new(child)
	for _, addr := range []*string{&c.http, &c.grpc} {
		if *addr, err = proc.FreeAddr(); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(self, append([]string{"--http", c.http, "--grpc", c.grpc}, args...)...)
	cmd.Env = []string{roleVariable + "=" + role} // none of the user's FIRN_ variables
	return c, c.launch(cmd, c.ready)
}

// launch runs cmd in a new directory, and leaves nothing behind if it fails.
func (c *child) launch(cmd *exec.Cmd, ready func(context.Context) error) (err error) {
	if c.dir, err = os.MkdirTemp("", "firn-bench-"); err != nil {
		return err
	}
	cmd.Dir = c.dir
	if c.Process, err = proc.Start(cmd, filepath.Join(c.dir, "log")); err != nil {
		os.RemoveAll(c.dir)
		return err
	}
	if err = c.WaitReady(ready); err != nil {
		c.stop()
	}
	return err
}

func (c *child) ready(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.http+"/readyz", nil)
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz says %s", reply.Status)
	}
	return nil
}

func (c *child) stop() {
	c.Kill()
	os.RemoveAll(c.dir)
}

func (c *child) peakMemory() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Pid()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("reading VmHWM: %w", err)
	}
	return kibibytes << 10, nil
}
