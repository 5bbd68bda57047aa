package main

import (
	"context"
	"log/slog"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store/memstore"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// shape is the kind of column that a key needs.
type shape int

const (
	serial  shape = iota // the server makes the key
	integer              // 8 bytes
	wide                 // 16 bytes
)

// key is one kind of primary key.
type key struct {
	name  string
	shape shape
	// wide makes a key of that shape.
	wide func() [16]byte
}

var keys = []key{
	{name: "auto-increment", shape: serial},
	{name: "Firn", shape: integer},
	{name: "UUIDv7", shape: wide, wide: func() [16]byte { return uuid.NewV7() }},
	{name: "ULID", shape: wide, wide: func() [16]byte { return ulid.New() }},
	{name: "UUIDv4", shape: wide, wide: func() [16]byte { return uuid.NewV4() }},
}

func openGenerator(ctx context.Context) (*firn.Generator, error) {
	return firn.Open(ctx, memstore.New(), firn.Config{Logger: slog.New(slog.DiscardHandler)})
}
