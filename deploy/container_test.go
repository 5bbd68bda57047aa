package deploy

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/cli"
	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/need"
)

// image is what the Dockerfile's last stage sets.
type image struct {
	entrypoint, cmd []string
	env             map[string]string
	user            string
}

func readImage(t *testing.T) image {
	t.Helper()
	_, stage, _ := strings.Cut(read(t, "../Dockerfile"), "\nFROM ")
	im := image{env: variables(match(t, stage, "ENV (.*)")), user: match(t, stage, "USER (.*)")}
	check(t, json.Unmarshal([]byte(match(t, stage, "ENTRYPOINT (.*)")), &im.entrypoint))
	check(t, json.Unmarshal([]byte(match(t, stage, "CMD (.*)")), &im.cmd))
	if copied := match(t, stage, "COPY --from=build /out/firn (.*)"); !slices.Equal(im.entrypoint, []string{copied}) {
		t.Fatalf("the command is at %s, but the entry point is %q", copied, im.entrypoint)
	}
	return im
}

// dev/release/check compares the build step with the release's.
func TestDockerfile(t *testing.T) {
	need.Long(t)
	im := readImage(t)
	accepted(t, im.cmd, im.env)
	if match(t, im.user, `(\d+):\d+`) == "0" {
		t.Error("the image runs as root")
	}
}

type composeService struct {
	Command     []string
	Profiles    []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Build       struct{ Context string }
}

func composeServices(t *testing.T) map[string]composeService {
	t.Helper()
	// Docker's Compose plugin also runs by itself.
	compose := need.Program(t, "docker-compose", "install conda-forge's docker-compose, or Docker's Compose plugin",
		"/usr/libexec/docker/cli-plugins", "/usr/local/lib/docker/cli-plugins")
	var project struct{ Services map[string]composeService }
	check(t, json.Unmarshal([]byte(quietly(t, compose, "-f", "compose/compose.yaml", "--profile", "setup", "config", "--format", "json")), &project))
	return project.Services
}

func TestCompose(t *testing.T) {
	need.Long(t)
	services, im := composeServices(t), readImage(t)

	// With --version, etcd parses its flags and exits.
	flags := services["etcd"].Command[1:]
	quietly(t, must(etcd.Program())(t), slices.Concat(flags, []string{"--version"})...)
	lines := strings.Join(flags, "\n")
	if match(t, lines, "--auto-compaction-retention=(.+)") == "0" {
		t.Error("etcd does not compact")
	}
	etcdAddr := match(t, lines, "--advertise-client-urls=http://(.*)")

	shared, setup := etcd.New(t), services["setup"]
	if len(setup.Profiles) == 0 || setup.Environment["FIRN_STORE"] != "etcd://"+etcdAddr {
		t.Fatalf("want a setup that `up` leaves out, on the servers' store; got %+v", setup)
	}
	setVariables(t, map[string]string{"FIRN_STORE": shared.URL()})
	firn(t, setup.Command...)
	for _, name := range []string{"firn-1", "firn-2"} {
		t.Run(name, func(t *testing.T) {
			service := services[name]
			must(os.Stat(filepath.Join(service.Build.Context, "Dockerfile")))(t)
			env := maps.Clone(im.env)
			maps.Copy(env, service.Environment)
			if env["FIRN_STORE"] != "etcd://"+etcdAddr {
				t.Fatalf("the store is %s, but etcd is at %s", env["FIRN_STORE"], etcdAddr)
			}
			if env["FIRN_ON_OUTAGE"] != "" {
				t.Error("the time in IDs could lag")
			}
			env["FIRN_STORE"] = shared.URL()
			s := startServer(t, im.cmd, env)
			s.awaitID(t)

			probe := slices.Clone(service.Healthcheck.Test)
			address := slices.Index(probe, "127.0.0.1"+env["FIRN_GRPC"])
			if address < 0 || probe[1] != im.entrypoint[0] {
				t.Fatalf("the health check %q does not ask this server", probe)
			}
			probe[address] = s.grpc
			if status := cli.Main(probe[2:], cli.Options{Stdout: io.Discard, Stderr: t.Output()}); status != 0 {
				t.Errorf("the health check ends with status %d", status)
			}
		})
	}
}
