// Package callers is the command `firn callers`.
package callers

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/backend/secretfile"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/record"
	file "github.com/firnid/firn/internal/service/callers"
)

// Command returns the command.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "callers",
		Short:             "Add to or check the file of the service's callers",
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return flags.Usagef("unknown command %.40q; use add or check", args[0])
			}
			return nil
		},
		RunE: func(*cobra.Command, []string) error { return flags.Usagef("name a command: add or check") },
	}
	cmd.AddCommand(addCommand(), checkCommand())
	return cmd
}

func fileFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().Var(flags.Value(path, "FILE", flags.Text), "callers", "the callers file")
	flags.BindEnv(cmd, "callers")
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check [FILE]",
		Short:   "Check a callers file, and list what it allows",
		Example: "  firn callers check callers.yaml",
	}
	var path string
	fileFlag(cmd, &path)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.ApplyEnv(cmd); err != nil {
			return err
		}
		switch {
		case len(args) == 1 && !cmd.Flags().Changed("callers"):
			path = args[0]
		case len(args) > 0 || path == "":
			return flags.Usagef("name one file, as the argument or with --callers")
		}
		text, err := secretfile.Read(path)
		if err != nil {
			return err
		}
		set, err := file.Parse(text, nil)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		var report strings.Builder
		for _, c := range set.All {
			fmt.Fprintf(&report, "%s: %s\n", c.Name, c.Summary())
		}
		_, err = io.WriteString(cmd.OutOrStdout(), cmp.Or(report.String(), "no callers\n"))
		return err
	}
	return cmd
}

func addCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME --callers FILE",
		Short: "Add a caller, and print its token once",
		Long: `Add a caller to the end of a callers file, which is made if need be, and print
its new token. The file keeps only the token's digest. A caller with
--certificate-names gets no token.`,
		Example: `  firn callers add checkout --callers callers.yaml --namespace payments \
    --counters 'orders,visits:*' --ids-per-second 50000`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var path string
	var c file.Caller
	grant := file.Grant{Namespace: record.DefaultNamespace, Actions: []file.Action{file.Issue}}
	fileFlag(cmd, &path)
	add := func(name string, value pflag.Value, usage string) {
		cmd.Flags().Var(value, name, usage)
		flags.Complete(cmd, name)
	}
	add("namespace", flags.Value(&grant.Namespace, "NAME", flags.Text),
		"the namespace that it may use, or * for all (default: "+grant.Namespace+")")
	flags.BindEnv(cmd, "namespace")
	add("actions", flags.Value(&grant.Actions, "LIST", list[file.Action]),
		"any of issue, read, public and admin, with commas between (default: issue)")
	add("counters", flags.Value(&grant.Counters, "LIST", list[string]),
		"the counters that it may use: names, or prefixes that end in * (default: none)")
	add("certificate-names", flags.Value(&c.CertificateNames, "LIST", list[string]),
		"know it by these names in a client certificate")
	add("ids-per-second", flags.Value(&c.IDsPerSecond, "N", flags.Number(1, file.MaxRate)),
		"its rate on each server (default: no limit)")
	add("max-block", flags.Value(&c.MaxBlock, "N", flags.Number(1, counter.MaxBlockSize)),
		"its largest block (default: 1000000)")
	add("keys-per-day", flags.Value(&c.KeysPerDay, "N", flags.Number(1, file.MostKeys)),
		"how many counters of families it may start on each server (default: 1000)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.ApplyEnv(cmd); err != nil {
			return err
		}
		if len(args) != 1 || path == "" {
			return flags.Usagef("give the caller's name, and the file with --callers")
		}
		c.Name, c.Allow = args[0], []file.Grant{grant}
		var token string
		if len(c.CertificateNames) == 0 {
			token = "firn_" + rand.Text()
			c.TokenSHA256 = []string{fmt.Sprintf("%x", sha256.Sum256([]byte(token)))}
		}
		if err := c.Check(); err != nil {
			return flags.Usage(err)
		}
		return addTo(path, &c, func() (err error) {
			if token != "" {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
			}
			return err
		})
	}
	return cmd
}

func list[T ~string](text string) (items []T, _ error) {
	for item := range strings.SplitSeq(text, ",") {
		items = append(items, T(item))
	}
	return items, nil
}
