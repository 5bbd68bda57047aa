package recipes

import (
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/publicid"
)

func TestMain(m *testing.M) { sqltest.Main(m) }

var must = sqltest.Must

// first is the first ID of a firntest.Source.
const first firn.ID = 100000000000000001

type PaymentID struct{ firn.ID }

// Customer is a kind of public ID.
type Customer struct{}

var customers = func() *publicid.Codec {
	key, _ := publicid.GenerateKey(1)
	keys, _ := publicid.ParseKeys(key)
	codec, _ := publicid.New("cus", keys)
	return codec
}()

func (Customer) Codec() *publicid.Codec { return customers }
