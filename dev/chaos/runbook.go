package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli"
)

// byRunbook follows docs/stores.md step by step, with the real commands, and
// then starts the same newcomers that repeat IDs after a careless restore.
func byRunbook(h *history) error {
	fmt.Fprintln(h.out, "Restored by the runbook")
	last, err := h.draw(h.slow)
	if err != nil {
		return err
	}
	h.stopProcesses()
	if err := h.restore(); err != nil {
		return err
	}
	text, err := h.firn("bounds", "--from", "2026-01-01", "--to", "now", "--json")
	if err != nil {
		return err
	}
	var bounds struct{ Highest firn.ID }
	if err := json.Unmarshal(text, &bounds); err != nil {
		return err
	}
	// The restored leases run once more, and the command refuses until they end.
	err = await(h.ctx, func(context.Context) error {
		_, err := h.firn("layout", "set", "--floor", bounds.Highest.String())
		return err
	})
	if err != nil {
		return err
	}
	if _, err := h.firn("counter", "raise", counterName, fmt.Sprint(slices.Max(h.invoices)+10_000_000)); err != nil {
		return err
	}

	_, invoices, err := h.count(1000)
	if err != nil {
		return err
	}
	duplicates := common(invoices, h.invoices)
	h.say("a counter in a new process", "%d of %d IDs are duplicates", duplicates, len(invoices))

	ids, err := h.replay(ttl)
	if err == nil {
		return fmt.Errorf("a generator whose clock is before the floor issued %d", ids[0])
	}
	h.say("a new generator whose clock is behind", "issues nothing: %v", err)

	for worker, before := range map[int][]firn.ID{departedWorker: h.departed, slowWorker: last} {
		gen, err := h.open(patience, worker, firn.Config{})
		if err != nil {
			return err
		}
		ids, err := h.draw(gen)
		if err != nil {
			return err
		}
		duplicates += common(ids, before)
		h.say(fmt.Sprint("a new generator on worker ", worker), "%d of %d IDs are duplicates", common(ids, before), len(ids))
	}
	if duplicates > 0 {
		return errors.New("IDs repeat although the runbook was followed")
	}
	return nil
}

// firn runs the command on the history's store.
func (h *history) firn(args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	args = append(args, "--store", h.url, "--namespace", "default")
	if cli.Main(args, cli.Options{Stdout: &stdout, Stderr: &stderr}) != 0 {
		return nil, fmt.Errorf("firn %s: %s", strings.Join(args, " "), &stderr)
	}
	return stdout.Bytes(), nil
}
