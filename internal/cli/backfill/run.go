package backfill

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/firnid/firn"
	"github.com/firnid/firn/backfill"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

const openTimeout = 10 * time.Second

func (o *options) run(cmd *cobra.Command, args []string) error {
	source := cmd.InOrStdin()
	if len(args) == 1 && args[0] != "-" {
		f, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer f.Close()
		source = f
	}
	in := &input{options: o, source: source, stderr: cmd.ErrOrStderr()}
	defer in.held.close()
	if f, ok := source.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		in.say("waiting for times on standard input, one a line")
	}
	if o.kind == kindSnowflake {
		return o.snowflakes(cmd, in)
	}
	if err := flags.Refuse(cmd, "with --kind "+o.kind, flags.Store, flags.Witness, flags.Namespace, maxShiftFlag, afterBreakFlag); err != nil {
		return err
	}
	return o.randomIDs(cmd, in)
}

func (o *options) snowflakes(cmd *cobra.Command, in *input) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), openTimeout)
	defer cancel()
	logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	st, err := o.shared.OpenStore(ctx, logger)
	if err != nil {
		return err
	}
	defer st.Close()
	job, err := backfill.Start(ctx, st, backfill.Config{Namespace: o.shared.Namespace(), MaxShift: o.maxShift, AfterBreak: o.afterBreak, Logger: logger})
	if errors.Is(err, firn.ErrNoNamespace) {
		return fmt.Errorf("%w; check the name, or if it is new, create it with `firn namespace create` "+
			"and a --layout whose epoch is before the oldest row", err)
	}
	if err != nil {
		return inFlags(err)
	}
	defer job.Close()
	if err := in.read(func(t time.Time, cells []byte) ([]byte, error) { return cells, job.Add(t) }); err != nil {
		return err
	}

	out, err := in.held.replay(cmd.OutOrStdout(), in.header)
	if err != nil {
		return err
	}
	var digits []byte
	report, err := job.Finish(cmd.Context(), func(id firn.ID) error {
		digits = strconv.AppendInt(digits[:0], int64(id), 10)
		return out.row(digits)
	})
	if err != nil {
		return inFlags(err)
	}
	if report.Shifted > 0 {
		in.say("%s of %s IDs have a time later than their row's, by at most %v, because its tick was full",
			human.Grouped(report.Shifted), human.Grouped(report.Rows), report.LargestShift)
	}
	return out.flush()
}

// inFlags gives the library's advice in the command's terms.
func inFlags(err error) error {
	if errors.Is(err, backfill.ErrCrowded) {
		return fmt.Errorf("%w; --max-shift allows more", err)
	}
	if advice, ok := strings.CutSuffix(err.Error(), "AfterBreak"); ok {
		return errors.New(advice + "--" + afterBreakFlag)
	}
	return err
}

// randomIDs makes each ID as its row is read, and holds it back until all are good.
func (o *options) randomIDs(cmd *cobra.Command, in *input) error {
	if err := in.read(func(t time.Time, cells []byte) ([]byte, error) {
		if now := time.Now(); t.After(now) {
			return nil, fmt.Errorf("%s is %w; check its zone, and this machine's clock", t.UTC().Format(time.RFC3339), backfill.ErrFuture)
		}
		if o.kind == kindULID {
			id, err := ulid.NewAt(t)
			if err != nil {
				return nil, err
			}
			return id.AppendText(cells)
		}
		id, err := uuid.NewV7At(t)
		if err != nil {
			return nil, err
		}
		return id.AppendText(cells)
	}); err != nil {
		return err
	}
	out, err := in.held.replay(cmd.OutOrStdout(), in.header)
	for left := in.rows; left > 0 && err == nil; left-- {
		err = out.row(nil)
	}
	if err != nil {
		return err
	}
	return out.flush()
}
