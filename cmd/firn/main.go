// Command firn makes, inspects and serves unique IDs. See docs/command.md.
package main

import (
	"os"

	"github.com/firnid/firn/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], cli.Options{}))
}
