package cli

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/remote"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/report"
)

func (a *app) decodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decode [ID...]",
		Short: "Show the time and the fields in IDs",
		Long: `Show what is in each ID: a 64-bit ID in decimal, base32 or 0x hexadecimal, a
UUID, a ULID, a TypeID, a KSUID, an ObjectId, an xid, or with its keys a public
ID. Without arguments, read a list from standard input.

A 64-bit ID does not say which layout made it. When its time comes out
implausible, decode names the presets that would fit. Given a store or a
server, it uses the layout of each ID's own era, and names the node that made
the ID. A server also reads public IDs, with its own keys.`,
		Example: `  firn decode --layout twitter 1541815603606036480
  firn decode --json 017f22e2-79b0-7cc3-98c4-dc0c0c07398f
  firn decode --column id < orders.csv
  firn decode --scan < app.log
  firn decode --store local: "$(firn gen)"
  firn decode --server 127.0.0.1:8471 "$(firn gen --server 127.0.0.1:8471)"`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	in := input[givenID]{app: a}
	shared := addDecoderFlags(cmd)
	server := addServerFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	addColumnFlag(cmd, &in.column)
	in.addScanFlag(cmd)
	var public codecFlags
	public.addKeyFile(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		service, err := server.open(cmd, shared)
		if err != nil {
			return err
		}
		var decoder decode.Decoder
		if service == nil {
			decoder, err = a.decoder(cmd, shared)
		} else {
			defer service.Close()
			decoder.Namespace = new(firn.Namespace)
			*decoder.Namespace, err = service.Namespace(cmd.Context())
		}
		if err != nil {
			return explainWrongPort(err)
		}
		if public.keyFile != "" || keysInVariable() {
			keys, _, err := public.load(cmd)
			switch {
			case err == nil:
				decoder.Keys = decode.NewKeyring(keys)
			case cmd.Flags().Changed("key-file"):
				return err
			default: // a variable that is meant for another command must not stop this one
				a.console.say("public IDs cannot be read: " + err.Error())
			}
		}
		in.parse = func(text []byte) (givenID, error) {
			id, err := decoder.Parse(text)
			if service != nil && errors.Is(err, decode.ErrNeedsKeys) {
				public, _ := decode.AsPublic(text)
				return givenID{forServer: public}, nil
			}
			return givenID{ID: id}, err
		}
		rows := decodeTable{withNode: decoder.Namespace != nil}
		for _, arg := range args {
			if id, err := decoder.Parse([]byte(arg)); err == nil {
				rows.idWidth = max(rows.idWidth, len(id.String()))
			}
		}
		in.out = a.bufferedOutput()
		var line []byte
		in.use = func(id givenID, _ int64) error {
			if id.forServer != "" {
				n, err := service.DecodePublic(cmd.Context(), id.forServer)
				if errors.Is(err, remote.ErrRefused) {
					return rejection{err}
				} else if err != nil {
					return err
				}
				id.ID = decode.FromInt64(n)
			}
			result, err := decoder.Decode(id.ID)
			if err != nil {
				return rejection{err}
			}
			result.Public = cmp.Or(result.Public, id.forServer)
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

// givenID is an ID, or else a public ID that only the server can read.
type givenID struct {
	decode.ID
	forServer string
}

// decodeTable formats rows as they come, so a column can only grow.
type decodeTable struct {
	withNode           bool
	started            bool
	idWidth, nodeWidth int
}

func (t *decodeTable) append(b []byte, r *decode.Result) []byte {
	node := printable(r.Node)
	t.idWidth = max(t.idWidth, len(r.ID))
	t.nodeWidth = max(t.nodeWidth, utf8.RuneCountInString(node), len("NODE"))
	if !t.started {
		t.started = true
		t.idWidth = max(t.idWidth, len("ID"))
		b = append(t.appendCells(b, "ID", "KIND", "TIME", "WORKER", "SEQUENCE", "NODE", "LAYOUT"), '\n')
	}
	var worker, sequence string
	if r.Kind == decode.KindSnowflake {
		worker, sequence = strconv.Itoa(r.Worker), strconv.Itoa(r.Sequence)
	}
	b = t.appendCells(b, r.ID, r.Kind, report.Time(r.Time), worker, sequence, node, r.Layout)
	if r.Implausible {
		b = append(append(append(b, "  ("...), implausibleNote(r)...), ')')
	}
	return append(b, '\n')
}

func (t *decodeTable) appendCells(b []byte, id, kind, time, worker, sequence, node, layout string) []byte {
	b = appendCell(b, id, t.idWidth)
	b = appendCell(b, kind, len(decode.KindSnowflake))
	b = appendCell(b, time, len("2026-01-01T00:00:00.000Z"))
	b = appendCell(b, worker, len("WORKER"))
	b = appendCell(b, sequence, len("SEQUENCE"))
	if t.withNode {
		b = appendCell(b, node, t.nodeWidth)
	}
	return append(b, cmp.Or(layout, "-")...)
}

func appendCell(b []byte, text string, width int) []byte {
	text = cmp.Or(text, "-")
	b = append(b, text...)
	for range max(width-utf8.RuneCountInString(text), 0) + 2 {
		b = append(b, ' ')
	}
	return b
}

func implausibleNote(r *decode.Result) string {
	if len(r.PlausibleLayouts) == 0 {
		return "implausible time, under every preset; it may be a counter's ID"
	}
	return "implausible time; plausible under " + strings.Join(r.PlausibleLayouts, ", ")
}
