package cli

import (
	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/canon"
)

func (a *app) hashCommands() []*cobra.Command {
	return []*cobra.Command{a.digestCommand(), a.canonCommand()}
}

// readJSON reads and parses one document from a user's file.
func (a *app) readJSON(path string) (canon.Value, error) {
	text, err := a.readText(path)
	if err != nil {
		return canon.Value{}, err
	}
	document, err := canon.Parse(text)
	return document, inFile(path, err)
}

// hashAlgFlag adds --alg, which sets *alg and has its present value as the default.
func hashAlgFlag(cmd *cobra.Command, alg *canon.Algorithm) {
	cmd.Flags().Var(hashAlgValue{alg}, "alg", "canonical form: rfc8785 or cesteral-c14n-v1")
	names := []string{string(canon.RFC8785), string(canon.CesteralV1)}
	_ = cmd.RegisterFlagCompletionFunc("alg", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

type hashAlgValue struct{ alg *canon.Algorithm }

func (v hashAlgValue) Type() string   { return "NAME" }
func (v hashAlgValue) String() string { return string(*v.alg) }

func (v hashAlgValue) Set(name string) (err error) {
	*v.alg, err = canon.ParseAlgorithm(name)
	return err
}
