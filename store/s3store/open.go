package s3store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

const (
	amazon       = "https://s3.amazonaws.com"
	maxPrefixLen = 512
	// readAttempts rides out the odd 500 or 503 that S3 gives in normal service.
	readAttempts = 3
)

var (
	prefixPattern = regexp.MustCompile(`^[\w=-][\w.=-]*(/[\w=-][\w.=-]*)*$`)
	regionPattern = regexp.MustCompile(`^[\w-]{1,64}$`)
)

// Open returns the store at a URL:
//
//	s3://[ACCESS_KEY[:SECRET]@]BUCKET[/PREFIX][?NAME=VALUE&...]
//
// The prefix defaults to "firn". The parameters are region, endpoint,
// password_file, password_env, ca_file, cert_file, key_file and server_name.
// Without an access key, the credentials come from AWS's environment variables,
// its shared files, or the role of the pod, task or instance.
//
// Open does not connect, so it succeeds while the server is down.
func Open(ctx context.Context, url string) (*Store, error) {
	if err := errs.ContextErr(ctx); err != nil {
		return nil, err
	}
	s, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnusable, err)
	}
	return s, nil
}

func parseURL(raw string) (*Store, error) {
	u, err := storeconf.Parse(raw, "s3")
	if err != nil {
		return nil, err
	}
	if len(u.Hosts) != 1 || s3utils.CheckValidBucketNameStrict(u.Hosts[0]) != nil {
		return nil, errors.New("an S3 URL names one bucket, in lower case, and no server; " +
			"write s3://BUCKET/PREFIX?region=REGION or s3://BUCKET/PREFIX?endpoint=https://HOST:PORT")
	}
	s := &Store{bucket: u.Hosts[0], prefix: cmp.Or(u.Path, "firn")}
	if len(s.prefix) > maxPrefixLen || !prefixPattern.MatchString(s.prefix) {
		return nil, fmt.Errorf("an S3 prefix is up to %d bytes: names of letters, digits, '_', '-', '=' and inner '.', "+
			"joined by slashes", maxPrefixLen)
	}
	endpoint, region, err := takeServer(u)
	if err != nil {
		return nil, err
	}
	s.name, s.server = "s3://"+s.bucket+"/"+s.prefix, s.bucket
	if !s3utils.IsAmazonEndpoint(*endpoint) {
		s.name, s.server = s.name+" at "+endpoint.Host, endpoint.Host
	}
	if err := s.makeClients(u, endpoint, region); err != nil {
		return nil, err
	}
	return s, u.Done()
}

// takeServer takes the parameters endpoint and region, which default to AWS's variables.
func takeServer(u *storeconf.URL) (endpoint *url.URL, region string, err error) {
	address := cmp.Or(u.Take("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), amazon)
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	endpoint, err = url.Parse(strings.ToLower(strings.TrimSuffix(address, "/")))
	if err != nil || endpoint.Host == "" || endpoint.String() != endpoint.Scheme+"://"+endpoint.Host ||
		endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, "", errors.New("the S3 endpoint is not https://HOST[:PORT] or http://HOST[:PORT]")
	}

	region = cmp.Or(u.Take("region"), s3utils.GetRegionFromURL(*endpoint),
		os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	if region == "" && s3utils.IsAmazonEndpoint(*endpoint) {
		return nil, "", errors.New("the bucket's region is unknown; add ?region=REGION to the URL, or set AWS_REGION")
	}
	region = cmp.Or(region, "us-east-1")
	if !regionPattern.MatchString(region) {
		return nil, "", errors.New("the S3 region is not a name like eu-west-1")
	}
	return endpoint, region, nil
}

func (s *Store) makeClients(u *storeconf.URL, endpoint *url.URL, region string) error {
	creds, err := takeCredentials(u)
	if err != nil {
		return err
	}
	secure := endpoint.Scheme == "https"
	tlsConfig, err := u.TLS()
	if err != nil {
		return err
	}
	if tlsConfig != nil && !secure {
		return errors.New("store URL has TLS parameters, but its endpoint starts with http://")
	}
	if s.connections, err = minio.DefaultTransport(secure); err != nil {
		return err
	}
	s.connections.TLSClientConfig = cmp.Or(tlsConfig, s.connections.TLSClientConfig)
	s.connections.MaxIdleConnsPerHost = listWidth

	newClient := func(attempts int) (*minio.Core, error) {
		client, err := minio.NewCore(endpoint.Host, &minio.Options{
			Creds: creds, Secure: secure, Region: region, Transport: replyChecker{s.connections}, MaxRetries: attempts,
		})
		if err == nil {
			client.SetS3EnableDualstack(false) // as in AWS's own libraries, for whose addresses firewalls are set up
		}
		return client, err
	}
	if s.reader, err = newClient(readAttempts); err != nil {
		return err
	}
	s.writer, err = newClient(1)
	return err
}
