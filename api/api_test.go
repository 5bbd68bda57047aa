// Package api_test guards the .proto file and the code generated from it.
package api_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/testkit/need"
)

// The records of the API that callers may rely on. The first release's never
// changes. After adding to the API, run
// buf build --exclude-source-info -o testdata/firn.v1.current.binpb
const (
	firstRelease = "testdata/firn.v1.binpb"
	current      = "testdata/firn.v1.current.binpb"
)

func buf(t *testing.T, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), need.Program(t, "buf", "see https://buf.build/docs/cli/installation"), args...)
	cmd.Env = append(os.Environ(), "BUF_CACHE_DIR="+t.TempDir())
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestProtoPassesBuf(t *testing.T) {
	for _, args := range [][]string{
		{"lint"},
		{"format", "--diff", "--exit-code"},
		{"breaking", "--against", firstRelease},
		{"breaking", "--against", current},
	} {
		if out, err := buf(t, args...); err != nil {
			t.Errorf("buf %s: %v\n%s", strings.Join(args, " "), err, out)
		}
	}
}

func TestRecordedImagesCatchABreak(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "firn/v1/firn.proto")
	broken := bytes.Replace(read(t, path), []byte("int64 last = 2"), []byte("int64 last = 9"), 1)
	broken = bytes.Replace(broken, []byte("bool buffered = 4"), []byte("bool buffered = 9"), 1)
	if err := os.WriteFile(path, broken, 0o600); err != nil {
		t.Fatal(err)
	}
	for record, field := range map[string]string{firstRelease: `"last"`, current: `"buffered"`} {
		if out, err := buf(t, "breaking", dir, "--against", record); err == nil || !strings.Contains(out, field) {
			t.Errorf("%s let the renumbered field %s pass: %v\n%s", record, field, err, out)
		}
	}
}

func TestGeneratedCodeIsCurrent(t *testing.T) {
	dir := t.TempDir()
	if out, err := buf(t, "generate", "--output", dir); err != nil {
		t.Fatalf("buf generate: %v\n%s", err, out)
	}
	for _, name := range []string{"firn/v1/firn.pb.go", "firn/v1/firn_grpc.pb.go", "firn/v1/admin.pb.go", "firn/v1/admin_grpc.pb.go"} {
		if !bytes.Equal(read(t, name), read(t, filepath.Join(dir, name))) {
			t.Errorf("%s is stale; run go generate ./api/...", name)
		}
	}
}

func TestJavaScriptGetsEvery64BitFieldAsAString(t *testing.T) {
	found := 0
	var messages []protoreflect.MessageDescriptor
	for _, file := range []protoreflect.FileDescriptor{firnv1.File_firn_v1_firn_proto, firnv1.File_firn_v1_admin_proto} {
		for i := range file.Messages().Len() {
			messages = append(messages, file.Messages().Get(i))
		}
	}
	for _, message := range messages {
		fields := message.Fields()
		for j := range fields.Len() {
			switch field := fields.Get(j); field.Kind() {
			case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
				found++
				if field.Options().(*descriptorpb.FieldOptions).GetJstype() != descriptorpb.FieldOptions_JS_STRING {
					t.Errorf("%s lacks jstype = JS_STRING", field.FullName())
				}
			}
		}
	}
	if found == 0 {
		t.Error("found no 64-bit field")
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
