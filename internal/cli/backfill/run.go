package backfill

import (
	"bufio"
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
)

const openTimeout = 10 * time.Second

func (o *options) run(cmd *cobra.Command, args []string, w *bufio.Writer) error {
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
		return o.snowflakes(cmd, in, w)
	}
	storeFlags := []string{flags.Store, flags.Witness, flags.Namespace, maxShiftFlag, afterBreakFlag}
	if err := flags.Refuse(cmd, "with --kind "+o.kind, storeFlags...); err != nil {
		return err
	}
	return o.randomIDs(in, w)
}

func (o *options) snowflakes(cmd *cobra.Command, in *input, w *bufio.Writer) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), openTimeout)
	defer cancel()
	logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	st, err := o.shared.OpenStore(ctx, logger)
	if err != nil {
		return err
	}
	defer st.Close()
	job, err := backfill.Start(ctx, st, backfill.Config{
		Namespace: o.shared.Namespace(), MaxShift: o.maxShift, AfterBreak: o.afterBreak, Logger: logger,
	})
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

	out, err := in.held.replay(w, in.header)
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
