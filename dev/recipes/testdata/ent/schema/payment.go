// Package schema is the ent recipe.
package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/dialect/entsql"
	"entgo.io/ent/schema/field"

	"github.com/firnid/firn"
)

// Payment has a Firn ID as its key.
type Payment struct{ ent.Schema }

// Fields turns off the database's own numbering.
func (Payment) Fields() []ent.Field {
	return []ent.Field{
		field.Int64("id").GoType(firn.ID(0)).Immutable().
			Annotations(entsql.Annotation{Incremental: new(false)}),
		field.Int64("cents"),
	}
}
