// Package recipes tests what docs/go.md says about GORM, pgx, sqlc, ent and
// go-redis, against real servers.
package recipes
