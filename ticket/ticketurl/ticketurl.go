// Package ticketurl opens ticket servers by their URLs. It links the drivers
// of both MySQL and PostgreSQL; [ticket.New] links neither.
package ticketurl

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/backend/sqldb/myurl"
	"github.com/firnid/firn/internal/backend/sqldb/pgurl"
	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/ticket"
)

// ErrBadURL reports a list that is wrong as written, before any server is asked.
var ErrBadURL = errors.New("wrong list of ticket servers")

// Source is a [ticket.Source] with connections of its own.
type Source struct {
	tickets *ticket.Source
	pools   []*sqldb.Pool
}

var _ firn.Source = (*Source)(nil)

// Open is [ticket.New] for a list of mysql:// and postgres:// URLs, separated
// by commas or line breaks. Each is written as a store's URL is, and its table
// parameter names the ticket table.
func Open(ctx context.Context, list string, cfg ticket.Config) (*Source, error) {
	s := &Source{}
	servers, err := s.connect(list)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", ErrBadURL, err), s.Close())
	}
	if s.tickets, err = ticket.New(ctx, servers, cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Inspect is [ticket.Inspect] for a list of URLs.
func Inspect(ctx context.Context, list string, cfg ticket.Config) ([]ticket.Info, error) {
	return visit(list, func(servers []ticket.Server) ([]ticket.Info, error) { return ticket.Inspect(ctx, servers, cfg) })
}

// Raise is [ticket.Raise] for a list of URLs.
func Raise(ctx context.Context, list string, above firn.ID, cfg ticket.Config) ([]ticket.Info, error) {
	return visit(list, func(servers []ticket.Server) ([]ticket.Info, error) { return ticket.Raise(ctx, servers, above, cfg) })
}

func visit(list string, do func([]ticket.Server) ([]ticket.Info, error)) ([]ticket.Info, error) {
	var s Source
	defer s.Close()
	servers, err := s.connect(list)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadURL, err)
	}
	return do(servers)
}

// Examine reports each server's unsafe settings and missing privileges.
// It changes nothing.
func Examine(ctx context.Context, list string) ([]store.Finding, error) {
	var s Source
	defer s.Close()
	servers, err := s.connect(list)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadURL, err)
	}
	if err := errs.ContextErr(ctx); err != nil {
		return nil, err
	}
	var all []store.Finding
	for _, server := range servers {
		found, failure := inspect(ctx, server)
		for _, f := range found {
			f.Cause = server.Name + ": " + f.Cause
			all = append(all, f)
		}
		err = errors.Join(err, sqldb.Explain(ctx, server.Name, failure))
	}
	return all, err
}

func inspect(ctx context.Context, s ticket.Server) ([]store.Finding, error) {
	table, err := sqldb.ParseTable(s.Table, "firn_tickets")
	if err != nil {
		return nil, err
	}
	server, err := sqldb.Identify(ctx, s.DB, table)
	if err != nil {
		return nil, err
	}
	privileges := []string{"SELECT", "INSERT", "UPDATE", "DELETE"}
	if server.Dialect == sqldb.Postgres {
		privileges = []string{"SELECT", "UPDATE"}
	}
	found, err := server.Examine(ctx, s.DB, "stub", privileges...)
	if err != nil {
		return found, err
	}
	more, err := server.LineageFindings(ctx, s.DB, sqldb.TicketTrigger)
	return append(found, more...), err
}

func (s *Source) connect(list string) ([]ticket.Server, error) {
	if limit := ticket.MaxServers * storeconf.MaxURLLen; len(list) > limit {
		return nil, fmt.Errorf("it has %d bytes; the limit is %d", len(list), limit)
	}
	urls := split(list)
	if len(urls) == 0 || len(urls) > ticket.MaxServers {
		return nil, fmt.Errorf("a set has 1 to %d servers, not %d", ticket.MaxServers, len(urls))
	}
	var servers []ticket.Server
	for i, url := range urls {
		pool, err := open(url)
		if err != nil {
			return nil, fmt.Errorf("server %d: %w", i+1, err)
		}
		s.pools = append(s.pools, pool)
		servers = append(servers, ticket.Server{DB: pool.DB, Table: pool.Table, Name: pool.Name})
	}
	return servers, nil
}

// A comma alone separates nothing: passwords and lists of hosts have them too.
var separator = regexp.MustCompile(`[,\s]+([A-Za-z][A-Za-z0-9+.-]*://)`)

func split(list string) []string {
	list = strings.Trim(human.Trim(list), ", \t\r\n")
	if list == "" {
		return nil
	}
	var urls []string
	start := 0
	for _, match := range separator.FindAllStringSubmatchIndex(list, -1) {
		urls = append(urls, list[start:match[0]])
		start = match[2]
	}
	return append(urls, list[start:])
}

var commaInPath = regexp.MustCompile(`^[^/]*//[^/?]*/[^?@]*,[^@]*$`)

func open(url string) (*sqldb.Pool, error) {
	scheme, _, err := storeconf.Scheme(url)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; expected mysql:// or postgres://", err)
	case commaInPath.MatchString(url):
		return nil, errors.New("the database's name has a comma; each server needs its own URL, with its scheme")
	case scheme == "mysql" || scheme == "mariadb":
		return myurl.Open(url)
	case scheme == "postgres" || scheme == "postgresql":
		return pgurl.Open(url)
	}
	return nil, errors.New("the URL does not start with mysql:// or postgres://")
}

// Next is [ticket.Source.Next].
func (s *Source) Next(ctx context.Context) (firn.ID, error) { return s.inner().Next(ctx) }

// Fill is [ticket.Source.Fill].
func (s *Source) Fill(ctx context.Context, ids []firn.ID) error { return s.inner().Fill(ctx, ids) }

// Close closes the connections.
func (s *Source) Close() error {
	if s == nil {
		return nil
	}
	var err error
	for _, pool := range s.pools {
		err = errors.Join(err, pool.DB.Close())
	}
	return err
}

// inner is nil for a Source that was never opened, and then refuses each call.
func (s *Source) inner() *ticket.Source {
	if s == nil {
		return nil
	}
	return s.tickets
}
