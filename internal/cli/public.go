package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/publicid"
)

const (
	keysVariable = "FIRN_PUBLIC_KEYS"
	keysHelp     = "The keys come from --key-file, or else from the variable " + keysVariable + "."
)

func (a *app) publicCommand() *cobra.Command {
	return group("public", "Convert IDs to and from a form that reveals nothing",
		a.publicKeygenCommand(), a.publicEncodeCommand(), a.publicDecodeCommand())
}

func (a *app) publicKeygenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Print a new key",
		Long: `Print a new key as a line of a key file. The first key of a file encodes and all
of them decode. To rotate, add a key with a new number as the last line, and
move it to the top once every instance has it.`,
		Example: `  (umask 077; firn public keygen > public.keys)
  firn public keygen --number 2`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	number := 1
	cmd.Flags().Var(flags.Value(&number, "N", flags.Number(0, 31)), "number",
		"the key's number, from 0 to 31, never used for another key (default: 1)")
	flags.Complete(cmd, "number")
	cmd.RunE = func(*cobra.Command, []string) error {
		key, err := publicid.GenerateKey(number)
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, key)
		}
		return err
	}
	return cmd
}

// codecFlags are the flags that encode and decode share.
type codecFlags struct{ prefix, keyFile string }

func (f *codecFlags) add(cmd *cobra.Command, prefixUsage string) {
	cmd.Flags().Var(flags.Value(&f.prefix, "PREFIX", flags.Text), "prefix", prefixUsage)
	flags.Complete(cmd, "prefix")
	f.addKeyFile(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
}

func (f *codecFlags) addKeyFile(cmd *cobra.Command) {
	cmd.Flags().Var(flags.Value(&f.keyFile, "FILE", flags.Text), "key-file", "the keys of public IDs, one a line")
	flags.BindVariable(cmd, "key-file", "FIRN_PUBLIC_KEY_FILE")
}

func keysInVariable() bool { return human.Trim(os.Getenv(keysVariable)) != "" }

// load returns the keys, and the codec of the prefix if one was named.
func (f *codecFlags) load(cmd *cobra.Command) (keys publicid.Keys, codec *publicid.Codec, err error) {
	switch inVariable := keysInVariable(); {
	case inVariable && f.keyFile != "" && !cmd.Flags().Changed("key-file"):
		err = flags.Usagef("both %s and FIRN_PUBLIC_KEY_FILE are set; unset one", keysVariable)
	case f.keyFile != "":
		keys, err = publicid.LoadKeys(f.keyFile)
	case inVariable:
		keys, err = publicid.KeysFromEnv(keysVariable)
	default:
		err = flags.Usagef("no keys: give --key-file or set %s; firn public keygen makes a key", keysVariable)
	}
	if err == nil {
		err = keys.RefusePublished()
	}
	if err != nil || f.prefix == "" {
		return keys, nil, err
	}
	codec, err = publicid.New(f.prefix, keys)
	return keys, codec, flags.Usage(err)
}

// optionalKeys returns the keys for a command that can do without, or nil.
func (a *app) optionalKeys(cmd *cobra.Command, f *codecFlags) (*decode.Keyring, error) {
	if f.keyFile == "" && !keysInVariable() {
		return nil, nil
	}
	keys, _, err := f.load(cmd)
	switch {
	case err == nil:
		return decode.NewKeyring(keys), nil
	case cmd.Flags().Changed("key-file"):
		return nil, err
	}
	// A variable that is meant for another command must not stop this one.
	a.console.say("public IDs cannot be read: " + err.Error())
	return nil, nil
}

func (a *app) publicEncodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "encode --prefix PREFIX [ID...]",
		Short: "Print the public form of 64-bit IDs",
		Long: "Print the public form of each 64-bit ID. Without arguments, read a list from\n" +
			"standard input.\n\n" + keysHelp,
		Example: `  firn public encode --key-file public.keys --prefix ord 1541815603606036480
  firn public encode --key-file public.keys --prefix ord --column id < orders.csv`,
	}
	in := input[firn.ID]{app: a, parse: decode.ParseInt64}
	var f codecFlags
	f.add(cmd, "the type of thing, such as ord")
	addColumnFlag(cmd, &in.column)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.prefix == "" {
			return flags.Usagef("--prefix is required")
		}
		_, codec, err := f.load(cmd)
		if err != nil {
			return err
		}
		in.out = a.bufferedOutput()
		in.use = func(id firn.ID, _ int64) error {
			line, err := codec.Append(in.out.AvailableBuffer(), id)
			if err == nil {
				_, err = in.out.Write(append(line, '\n'))
			}
			return err
		}
		return in.argsOrStdin(cmd, args)
	}
	return cmd
}

func (a *app) publicDecodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decode [PUBLIC-ID...]",
		Short: "Print the IDs behind public IDs",
		Long: "Print the ID behind each public ID. Without arguments, read a list from\n" +
			"standard input.\n\n" + keysHelp,
		Example: `  firn public decode --key-file public.keys < public-ids.txt
  firn public decode --key-file public.keys --prefix ord < public-ids.txt | firn decode`,
	}
	in := input[firn.ID]{app: a}
	var f codecFlags
	f.add(cmd, "refuse any other prefix (default: take each ID's own)")
	addColumnFlag(cmd, &in.column)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		keys, codec, err := f.load(cmd)
		if err != nil {
			return err
		}
		decodeText := decode.NewKeyring(keys).Decode
		if codec != nil {
			decodeText = codec.Decode
		}
		in.out = a.bufferedOutput()
		in.parse = func(text []byte) (firn.ID, error) {
			public, _ := decode.AsPublic(text)
			return decodeText(public)
		}
		in.use = func(id firn.ID, _ int64) error {
			line, err := id.AppendText(in.out.AvailableBuffer())
			if err == nil {
				_, err = in.out.Write(append(line, '\n'))
			}
			return err
		}
		return in.argsOrStdin(cmd, args)
	}
	return cmd
}
