package cli

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/doctor"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/cli/sqlcmd"
	"github.com/firnid/firn/store/storeurl"
	"github.com/firnid/firn/ticket/ticketurl"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a set-up, and say how to mend it",
		Long: `Check a namespace and its stores against the recommended set-up: a store such as
PostgreSQL, a required witness such as a bucket, --on-outage coast and --callers.
It changes no record. On a bucket it tries racing writes of objects of its own.

Run it with the account, flags and variables of your generators. The exit status
is 1 if it finds a problem, which is whatever can stop IDs or let them repeat.
Advice alone leaves it 0.`,
		Example: `  firn doctor
  firn doctor --store postgres://firn@db/shop --witness s3://acme-ids/firn \
    --on-outage coast --callers callers.yaml`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	shared := flags.Add(cmd, flags.Store, flags.Namespace, flags.OnOutage, flags.MustExist)
	flags.Describe(cmd, flags.OnOutage, "fence or coast, as your generators have it (default: fence)")
	flags.Describe(cmd, flags.MustExist, "as your generators have it; doctor itself never creates a namespace")
	var callers, tickets string
	cmd.Flags().Var(flags.Value(&callers, "FILE", flags.Text), "callers", "your servers' callers file")
	flags.BindEnv(cmd, "callers")
	cmd.Flags().Var(flags.Value(&tickets, "URLS", flags.Text), "tickets", "check these ticket databases instead, URL,URL")
	flags.Complete(cmd, "tickets")
	databases := sqlcmd.AddDatabases(cmd, "also check the database at this `URL`, which has Firn's SQL functions; repeat it for each")
	trustStore := cmd.Flags().Bool("trust-store", false, "accept a shared store that has no witness")
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if tickets != "" {
			others := append(flags.All(), "callers", "database", "trust-store")
			if err := flags.Refuse(cmd, "with --tickets", others...); err != nil {
				return err
			}
			findings, err := doctor.ExamineTickets(cmd.Context(), tickets)
			if errors.Is(err, ticketurl.ErrBadURL) {
				return flags.Usage(err)
			}
			return a.printFindings(findings, *asJSON)
		}
		config, err := shared.Config()
		if err != nil {
			return err
		}
		given, closeAll, err := databases.Open()
		defer closeAll()
		if err != nil {
			return err
		}
		// What a store would warn of is among the findings.
		st, err := shared.OpenStore(cmd.Context(), slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		defer st.Close()
		url, _ := shared.StoreURL() // opening the store has reported this error
		config.Namespace, config.Now = shared.Namespace(), a.now
		notice := a.noticeWait(shared)
		setup := doctor.Setup{
			Store: st, Names: [2]string{storeurl.Redact(url), storeurl.Redact(shared.WitnessURL())},
			Config: config, CallersFile: callers, TrustStore: *trustStore,
		}
		findings := append(doctor.Examine(cmd.Context(), setup), doctor.ExamineDatabases(cmd.Context(), setup, given)...)
		notice.Stop()
		return a.printFindings(findings, *asJSON)
	}
	return cmd
}

func (a *app) printFindings(findings []doctor.Finding, asJSON bool) (err error) {
	var t table
	var problems int64
	for _, f := range findings {
		t.add(string(f.Level), f.Topic, f.Text)
		if f.Remedy != "" {
			t.add("", "", "remedy: "+f.Remedy)
		}
		if f.Level == doctor.Problem {
			problems++
		}
	}
	if asJSON {
		err = printJSON(a.stdout, findings...)
	} else {
		err = t.print(a.stdout)
	}
	if err == nil && problems > 0 {
		err = fmt.Errorf("found %s", plural(problems, "problem"))
	}
	return err
}
