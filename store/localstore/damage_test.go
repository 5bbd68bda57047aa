package localstore

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"strconv"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/firnid/firn/store"
)

// filled returns a store with branch, leaf and free pages, and its bytes.
func filled(t *testing.T) (*Store, []byte) {
	s := must(Open(t.TempDir()))
	for i := range 60 {
		if err := create(t, s, "w/"+strconv.Itoa(i), 0); err != nil {
			t.Fatal(err)
		}
	}
	return s, must(os.ReadFile(s.path))
}

// overwrite does not truncate first, which would make ext4 sync the file.
func overwrite(t *testing.T, s *Store, content []byte) {
	f := must(os.OpenFile(s.path, os.O_WRONLY, 0))
	_, err := f.Write(content)
	if err := errors.Join(err, f.Truncate(int64(len(content))), f.Close()); err != nil {
		t.Fatal(err)
	}
}

// Whatever happens to the file, a read gives either the right answer or an
// error. Above all it never gives the state before the last write.
func TestDamageIsNeverBelieved(t *testing.T) {
	t.Parallel()
	s, good := filled(t)
	list := func() (store.ListResult, error) { return s.List(t.Context(), store.ListRequest{Prefix: "w/"}) }
	want := must(list())
	refused := 0
	try := func(what string, at int, content []byte) {
		overwrite(t, s, content)
		got, err := list()
		if err == nil {
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("%s at %d: the store gave a wrong answer", what, at)
			}
			return
		}
		refused++
		if !errors.Is(err, store.ErrUnusable) || !errors.Is(create(t, s, "new", 0), store.ErrUnusable) {
			t.Fatalf("%s at %d: got %v, want ErrUnusable for reads and writes", what, at, err)
		}
		if !bytes.Equal(must(os.ReadFile(s.path)), content) {
			t.Fatalf("%s at %d: the file was changed", what, at)
		}
	}
	random, pageSize := rand.New(rand.NewPCG(3, 4)), os.Getpagesize()
	for page := 0; page < len(good); page += pageSize {
		try("a cut", page, good[:page])
		try("a cut", page+100, good[:page+100])
		content := bytes.Clone(good)
		clear(content[page:][:pageSize])
		try("a zeroed page", page, content)
		if bytes.Equal(content, good) {
			continue
		}
		for i := range 100 {
			at := page + i // first the headers, then anywhere
			if i >= 80 {
				at = page + random.IntN(pageSize)
			}
			content = bytes.Clone(good)
			content[at] ^= 1 << random.IntN(8)
			try("a flipped bit", at, content)
		}
	}
	if refused < 300 {
		t.Errorf("only %d damaged files were refused", refused)
	}
	overwrite(t, s, good)
	if err := create(t, s, "new", 0); err != nil {
		t.Errorf("with the good file back: %v", err)
	}
}

func TestNeverStartsAfresh(t *testing.T) {
	for name, tc := range map[string]struct {
		harm func(*testing.T, *Store)
		want string
	}{
		"empty":   {func(t *testing.T, s *Store) { overwrite(t, s, nil) }, "cut short at 0 bytes"},
		"text":    {func(t *testing.T, s *Store) { overwrite(t, s, bytes.Repeat([]byte("text"), 1<<16)) }, "header is not valid"},
		"removed": {func(_ *testing.T, s *Store) { _ = os.Remove(s.path) }, "removed while in use"},
		"foreign": {func(t *testing.T, s *Store) {
			edit(t, s, func(tx *bolt.Tx) error { return tx.DeleteBucket(metaBucket) })
		}, "does not hold Firn's buckets"},
		"newer": {func(t *testing.T, s *Store) {
			edit(t, s, func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, []byte("2")) })
		}, `has format "2"`},
		"a record gone": {func(t *testing.T, s *Store) {
			edit(t, s, func(tx *bolt.Tx) error { return tx.Bucket(recordsBucket).Delete([]byte("k")) })
		}, "do not match their checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			s := must(Open(t.TempDir()))
			if err := create(t, s, "k", 0); err != nil {
				t.Fatal(err)
			}
			tc.harm(t, s)
			wantUnusable(t, create(t, s, "k", 0), tc.want)
		})
	}
}
