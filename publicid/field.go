package publicid

import (
	"database/sql/driver"

	"github.com/firnid/firn"
)

// Kind ties an [ID] to its codec. The method is called on the type's zero value.
type Kind interface{ Codec() *Codec }

// ID is a field that holds a 64-bit ID. It is an integer in SQL, and its public
// form in JSON and other text. IDs of different kinds cannot be mixed up.
//
//	type Order struct {
//		ID publicid.ID[Order] `json:"id"`
//	}
//
//	func (Order) Codec() *publicid.Codec { return orders }
//
// The zero ID has a public form too; the JSON option omitzero leaves it out.
type ID[K Kind] struct {
	// id is hidden so that no encoder can show it by accident.
	id firn.ID
}

// From returns id as an [ID] of kind K.
func From[K Kind](id firn.ID) ID[K] { return ID[K]{id} }

// Raw returns the 64-bit ID.
func (p ID[K]) Raw() firn.ID { return p.id }

func (ID[K]) codec() *Codec {
	var kind K
	if Kind(kind) == nil {
		return nil
	}
	return kind.Codec()
}

// String returns the public form, or "invalid" where [ID.MarshalText] fails.
func (p ID[K]) String() string {
	text, err := p.codec().Encode(p.id)
	if err != nil {
		return "invalid"
	}
	return text
}

// MarshalText writes the public form.
func (p ID[K]) MarshalText() ([]byte, error) { return p.codec().Append(nil, p.id) }

// UnmarshalText reads the public form, and never the 64-bit ID.
func (p *ID[K]) UnmarshalText(text []byte) error {
	id, err := p.codec().Decode(string(text))
	if err == nil {
		p.id = id
	}
	return err
}

// MarshalBinary writes the public form, for gob and go-redis.
func (p ID[K]) MarshalBinary() ([]byte, error) { return p.MarshalText() }

// UnmarshalBinary reads the public form.
func (p *ID[K]) UnmarshalBinary(data []byte) error { return p.UnmarshalText(data) }

// Value stores the 64-bit ID.
func (p ID[K]) Value() (driver.Value, error) { return p.id.Value() }

// Scan reads the 64-bit ID, as [firn.ID.Scan] does.
func (p *ID[K]) Scan(src any) error { return p.id.Scan(src) }

// GormDataType is [firn.ID.GormDataType].
func (p ID[K]) GormDataType() string { return p.id.GormDataType() }
