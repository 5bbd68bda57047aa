// Package payments is the sqlc recipe. sqlc wrote its other Go files.
package payments

import (
	_ "embed" // for Schema

	"github.com/firnid/firn"
)

//go:generate sqlc generate

// PaymentID is the type that sqlc.yaml gives to the column.
type PaymentID struct{ firn.ID }

// Schema creates the table.
//
//go:embed schema.sql
var Schema string
