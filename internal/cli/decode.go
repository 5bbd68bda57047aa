package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/cli/remote"
	"github.com/firnid/firn/internal/text/decode"
)

func (a *app) decodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decode [ID...]",
		Short: "Show the time and the fields in IDs",
		Long: `Show what is in each ID: a 64-bit ID in decimal, base32 or 0x hexadecimal, a
UUID, a ULID, a TypeID, a KSUID, an ObjectId, an xid, or with its keys a public
ID. Without arguments, read a list from standard input.

A 64-bit ID does not say which layout made it. Given a store or a server, decode
uses the layout of each ID's own era, and names the node that made the ID. With
neither and no --layout, it asks the server or the local store that gen uses.
If that leaves the layout in doubt, decode shows that it is a guess, and names
the other presets that fit. A server also reads public IDs, with its own keys.`,
		Example: `  firn decode --layout twitter 1541815603606036480
  firn decode --json 017f22e2-79b0-7cc3-98c4-dc0c0c07398f
  firn decode --column id < orders.csv
  firn decode --scan < app.log
  firn decode "$(firn gen)"
  firn decode --server 127.0.0.1:8471 "$(firn gen --server 127.0.0.1:8471)"`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	d := &decodeRun{}
	in := input[givenID]{app: a, parse: d.parse}
	shared := addDecoderFlags(cmd)
	server := addServerFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	addColumnFlag(cmd, &in.column)
	in.addScanFlag(cmd)
	var public codecFlags
	public.addKeyFile(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		d.service, err = openLayoutServer(cmd, server, shared)
		if err != nil {
			return err
		}
		if d.service != nil {
			defer d.service.Close()
		}
		if err := d.findLayouts(a, cmd, shared); err != nil {
			return err
		}
		d.decoder.Index()
		d.decoder.Keys, err = a.optionalKeys(cmd, &public)
		if err != nil {
			return err
		}
		rows := decodeTable{withNode: d.decoder.Namespace != nil}
		for _, arg := range args {
			if id, err := d.decoder.Parse([]byte(arg)); err == nil {
				rows.idWidth = max(rows.idWidth, len(id.String()))
			}
		}
		in.out = a.bufferedOutput()
		var line []byte
		in.use = func(id givenID, _ int64) error {
			result, err := d.decode(cmd.Context(), id)
			if err != nil {
				return err
			}
			if *asJSON {
				line = append(result.AppendJSON(line[:0]), '\n')
			} else {
				line = rows.append(line[:0], &result)
			}
			_, err = in.out.Write(line)
			return err
		}
		return in.argsOrStdin(cmd, args)
	}
	return cmd
}

// decodeRun is one run of decode.
type decodeRun struct {
	decoder decode.Decoder
	// service is nil without a server.
	service *remote.Service
}

// givenID is an ID, or else a public ID that only the server can read.
type givenID struct {
	decode.ID
	forServer string
}

func (d *decodeRun) findLayouts(a *app, cmd *cobra.Command, shared *flags.Shared) (err error) {
	if d.service == nil {
		d.decoder, err = a.decoder(cmd, shared)
		return err
	}
	d.decoder, err = serverDecoder(cmd.Context(), d.service)
	if err != nil && !cmd.Flags().Changed("server") && !cmd.Flags().Changed(flags.Namespace) {
		// The variable is set for gen, and must not keep a UUID from being decoded.
		a.console.say("FIRN_SERVER cannot give the layout: " + err.Error())
		d.decoder, d.service = decode.Decoder{Guess: true}, nil
		return nil
	}
	return err
}

func (d *decodeRun) parse(text []byte) (givenID, error) {
	id, err := d.decoder.Parse(text)
	if d.service != nil && errors.Is(err, decode.ErrNeedsKeys) {
		public, _ := decode.AsPublic(text)
		return givenID{forServer: public}, nil
	}
	return givenID{ID: id}, err
}

func (d *decodeRun) decode(ctx context.Context, id givenID) (decode.Result, error) {
	if id.forServer != "" {
		n, err := d.service.DecodePublic(ctx, id.forServer)
		if errors.Is(err, remote.ErrRefused) {
			err = rejection{err}
		}
		if err != nil {
			return decode.Result{}, err
		}
		id.ID = decode.FromInt64(n)
	}
	result, err := d.decoder.Decode(id.ID)
	if err != nil {
		return result, rejection{err}
	}
	result.Public = cmp.Or(result.Public, id.forServer)
	return result, nil
}

// decodeTable formats rows as they come, so a column can only grow.
type decodeTable struct {
	withNode           bool
	started            bool
	idWidth, nodeWidth int
}

// The widths of the columns that do not grow.
const (
	kindWidth     = len(decode.KindSnowflake)
	timeWidth     = len("2026-01-01T00:00:00.000Z")
	workerWidth   = len("WORKER")
	sequenceWidth = len("SEQUENCE")
)

func (t *decodeTable) append(b []byte, r *decode.Result) []byte {
	node := printable(r.Node)
	nodeLen := utf8.RuneCountInString(node)
	t.idWidth = max(t.idWidth, len(r.ID), len("ID"))
	t.nodeWidth = max(t.nodeWidth, nodeLen, len("NODE"))
	if !t.started {
		t.started = true
		b = t.appendHeader(b)
	}
	b = endCell(append(b, r.ID...), len(r.ID), t.idWidth)
	b = endCell(append(b, r.Kind...), len(r.Kind), kindWidth)
	start := len(b)
	if !r.Time.IsZero() {
		b = decode.AppendTime(b, r.Time)
	}
	b = endCell(b, len(b)-start, timeWidth)
	if r.Kind == decode.KindSnowflake {
		b = appendNumberCell(b, r.Worker, workerWidth)
		b = appendNumberCell(b, r.Sequence, sequenceWidth)
	} else {
		b = endCell(endCell(b, 0, workerWidth), 0, sequenceWidth)
	}
	if t.withNode {
		b = endCell(append(b, node...), nodeLen, t.nodeWidth)
	}
	b = append(b, cmp.Or(r.Layout, "-")...)
	if r.Implausible || r.Guessed {
		b = append(appendDoubt(append(b, "  ("...), r), ')')
	}
	return append(b, '\n')
}

func (t *decodeTable) appendHeader(b []byte) []byte {
	b = fmt.Appendf(b, "%-*s  %-*s  %-*s  WORKER  SEQUENCE  ", t.idWidth, "ID", kindWidth, "KIND", timeWidth, "TIME")
	if t.withNode {
		b = fmt.Appendf(b, "%-*s  ", t.nodeWidth, "NODE")
	}
	return append(b, "LAYOUT\n"...)
}

func appendNumberCell(b []byte, n, width int) []byte {
	start := len(b)
	b = strconv.AppendInt(b, int64(n), 10)
	return endCell(b, len(b)-start, width)
}

// endCell pads a cell of which so many characters have been appended. An empty cell gets a dash.
func endCell(b []byte, length, width int) []byte {
	if length == 0 {
		b, length = append(b, '-'), 1
	}
	for range max(width-length, 0) + 2 {
		b = append(b, ' ')
	}
	return b
}

// appendDoubt says why a result's layout may be wrong, and what else fits.
func appendDoubt(b []byte, r *decode.Result) []byte {
	if r.Guessed {
		b = append(b, "a guess; "...)
	}
	alternatives := len(r.PlausibleLayouts) > 0
	switch {
	case r.Implausible && alternatives:
		b = append(b, "implausible time; plausible under "...)
	case r.Implausible:
		b = append(b, "implausible time, under every preset; it may be a counter's ID"...)
	case alternatives:
		b = append(b, "also fits "...)
	default:
		b = append(b, "no other preset fits"...)
	}
	for i, name := range r.PlausibleLayouts {
		if i > 0 {
			b = append(b, ", "...)
		}
		b = append(b, name...)
	}
	return b
}
