// Package api_test guards the .proto file and the code generated from it.
package api_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/testkit/need"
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
	} {
		if out, err := buf(t, args...); err != nil {
			t.Errorf("buf %s: %v\n%s", strings.Join(args, " "), err, out)
		}
	}
}

// Callers build their own stubs from the .proto files, so no line of
// testdata/released.txt may go. Add to it when a release adds to the API.
func TestReleasedCallsAndFieldsRemain(t *testing.T) {
	var present []string
	for _, file := range files {
		for i := range file.Services().Len() {
			methods := file.Services().Get(i).Methods()
			for j := range methods.Len() {
				present = append(present, string(methods.Get(j).FullName()))
			}
		}
		for i := range file.Enums().Len() {
			values := file.Enums().Get(i).Values()
			for j := range values.Len() {
				present = append(present, fmt.Sprintf("%s = %d", values.Get(j).FullName(), values.Get(j).Number()))
			}
		}
	}
	for _, f := range allFields() {
		present = append(present, fmt.Sprintf("%s = %d, %s %s", f.FullName(), f.Number(), f.Cardinality(), f.Kind()))
	}
	for line := range strings.Lines(string(read(t, "testdata/released.txt"))) {
		if !slices.Contains(present, strings.TrimSpace(line)) {
			t.Errorf("gone or changed: %s", line)
		}
	}
}

var files = []protoreflect.FileDescriptor{firnv1.File_firn_v1_firn_proto, firnv1.File_firn_v1_admin_proto}

func allFields() (all []protoreflect.FieldDescriptor) {
	for _, file := range files {
		for i := range file.Messages().Len() {
			fields := file.Messages().Get(i).Fields()
			for j := range fields.Len() {
				all = append(all, fields.Get(j))
			}
		}
	}
	return all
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
	for _, field := range allFields() {
		if !strings.HasSuffix(field.Kind().String(), "64") {
			continue
		}
		found++
		if field.Options().(*descriptorpb.FieldOptions).GetJstype() != descriptorpb.FieldOptions_JS_STRING {
			t.Errorf("%s lacks jstype = JS_STRING", field.FullName())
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
