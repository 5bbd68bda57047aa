package s3store

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/firnid/firn/store"
)

const (
	recordSuffix = ".json"
	// maxObjectLen has room for a value in which JSON escapes every byte.
	maxObjectLen = 6*store.MaxValueLen + 1024
)

// errRace is S3's answer 409. The write did not land, and its rival may not have either.
var errRace = errors.New("another write of the object was under way")

// object is the body of a record's object. It and the object's name are a stored format.
type object struct {
	// Write is random. An ETag is a hash of the body, so without this a
	// version would come back whenever a value did.
	Write string `json:"write"`
	// LeaseSeconds counts from the object's time of modification.
	LeaseSeconds int32  `json:"lease_seconds,omitempty"`
	Value        string `json:"value"`
}

func newObject(value string, ttl time.Duration) object {
	o := object{Write: rand.Text(), Value: value}
	if ttl > 0 {
		o.LeaseSeconds = int32(min((ttl-1)/time.Second+1, math.MaxInt32))
	}
	return o
}

func (o object) ttl() time.Duration { return time.Duration(o.LeaseSeconds) * time.Second }

func (s *Store) recordsPrefix() string { return s.prefix + "/records/" }

func (s *Store) objectName(key string) string { return s.recordsPrefix() + key + recordSuffix }

// read returns an entry without its key. That of an absent object is zero.
func (s *Store) read(ctx context.Context, name string) (store.Entry, error) {
	reply, info, header, err := s.reader.GetObject(ctx, s.bucket, name, minio.GetObjectOptions{})
	if errorCode(err) == minio.NoSuchKey {
		return store.Entry{}, nil
	}
	if err != nil {
		return store.Entry{}, err
	}
	defer reply.Close()
	body, err := io.ReadAll(io.LimitReader(reply, maxObjectLen))
	if err != nil {
		return store.Entry{}, err
	}
	var o object
	if json.Unmarshal(body, &o) != nil || o.Write == "" || o.Value == "" {
		return store.Entry{}, fmt.Errorf("%w: the object %s is not one that Firn wrote; "+
			"restore it, or use another prefix", store.ErrUnusable, name)
	}
	if info.ETag == "" {
		return store.Entry{}, errNoETag
	}
	// Both times are cut to whole seconds, so the lease has surely ended only
	// when the date has passed its end.
	date, _ := http.ParseTime(header.Get("Date")) // replyChecker has parsed it
	held := o.ttl() > 0 && !date.After(info.LastModified.Add(o.ttl()))
	return store.Entry{Value: []byte(o.Value), Version: store.Version(info.ETag), Held: held}, nil
}

// write sends one conditional write.
func (s *Store) write(ctx context.Context, name string, version store.Version, o object) (store.Version, error) {
	body, err := json.Marshal(o)
	if err != nil {
		return "", err
	}
	// no-store keeps a cache on the way from answering later reads.
	options := minio.PutObjectOptions{ContentType: "application/json", CacheControl: "no-store"}
	options.DisableContentSha256 = true // It is given below, so the body need not be signed in chunks.
	if version == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(string(version))
	}
	// A bucket with Object Lock demands the MD5 sum.
	md5Sum, shaSum := md5.Sum(body), sha256.Sum256(body)
	info, err := s.writer.PutObject(ctx, s.bucket, name, bytes.NewReader(body), int64(len(body)),
		base64.StdEncoding.EncodeToString(md5Sum[:]), hex.EncodeToString(shaSum[:]), options)
	switch status := minio.ToErrorResponse(err).StatusCode; {
	case status == http.StatusPreconditionFailed, errorCode(err) == minio.NoSuchKey:
		return "", store.ErrConflict
	case status == http.StatusConflict:
		return "", fmt.Errorf("%w: %w", errRace, err)
	case err != nil:
		return "", err
	case info.ETag == "":
		return "", errNoETag
	}
	return store.Version(info.ETag), nil
}
