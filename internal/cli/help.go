package cli

import (
	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/backfill"
	"github.com/firnid/firn/internal/cli/callers"
	"github.com/firnid/firn/internal/cli/serve"
	"github.com/firnid/firn/internal/cli/sqlcmd"
)

// addCommands adds every command under the task that --help lists it for.
func (a *app) addCommands(root *cobra.Command) {
	task := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	task("Make IDs", a.genCommand(), backfill.Command(a.bufferedOutput), a.counterCommand(), sqlcmd.Command())
	task("Read and check IDs", a.decodeCommand(), a.boundsCommand(), a.checkCommand(), a.publicCommand())
	task("Run the service", serve.Command(serve.Options{Now: a.now}), callers.Command())
	task("Set up a namespace", a.namespaceCommand(), a.witnessCommand(), a.layoutCommand(), a.workersCommand())
	task("Find and mend trouble", a.doctorCommand(), a.recoverCommand())
	// Cobra lists this with its own commands, after the tasks.
	root.AddCommand(a.versionCommand())
}
