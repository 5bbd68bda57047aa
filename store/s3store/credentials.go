package s3store

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/store"
)

const (
	// roleTimeout bounds each request for a role's credentials.
	roleTimeout = 3 * time.Second
	// secretLife is how long a secret from a file is used before the file is read again.
	secretLife = 10 * time.Second
)

var errNoCredentials = errors.New("found no AWS credentials; give this process a role, " +
	"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or write s3://ACCESS_KEY@BUCKET?password_file=PATH")

// takeCredentials takes the URL's access key and secret, or falls back on AWS's usual sources.
func takeCredentials(u *storeconf.URL) (*credentials.Credentials, error) {
	secret, err := u.Password()
	switch {
	case err != nil:
		return nil, err
	case (u.User == "") != (secret() == ""):
		return nil, errors.New("an S3 URL needs both an access key and its secret, or neither")
	case u.User != "":
		return credentials.New(&urlKey{id: u.User, secret: secret}), nil
	}
	sources := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if mayAskForRole() {
		sources = append(sources, &credentials.IAM{})
	}
	return credentials.New(&chain{Chain: credentials.Chain{Providers: sources}}), nil
}

// mayAskForRole obeys AWS's switch for instance metadata, which the library
// ignores. The library asks the instance only if no pod or task has a role.
func mayAskForRole() bool {
	ownRole := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") +
		os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") + os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
	return ownRole != "" || !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true")
}

// urlKey is an access key whose secret may be rotated.
type urlKey struct {
	credentials.Expiry
	id     string
	secret func() string
}

func (k *urlKey) Retrieve() (credentials.Value, error) { return k.RetrieveWithCredContext(nil) }

func (k *urlKey) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	k.SetExpiration(time.Now().Add(secretLife), 0)
	return credentials.Value{AccessKeyID: k.id, SecretAccessKey: k.secret(), SignerType: credentials.SignatureV4}, nil
}

// chain fails where the library's would go on without credentials. The bucket
// would deny that request, and a failed refresh would pass for a wrong policy.
type chain struct {
	credentials.Chain
	worked bool
}

func (c *chain) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	// The bucket's own client has its TLS settings and its checks, which suit no other server.
	value, err := c.Chain.RetrieveWithCredContext(&credentials.CredContext{Client: &http.Client{Timeout: roleTimeout}})
	switch {
	case err == nil && value.AccessKeyID != "":
		c.worked = true
		return value, nil
	case c.worked:
		return value, errors.New("the AWS credentials could not be refreshed")
	}
	return value, fmt.Errorf("%w: %w", store.ErrUnusable, errNoCredentials)
}
