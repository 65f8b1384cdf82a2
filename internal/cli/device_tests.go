package cli

import "github.com/spf13/cobra"

func (t *Tool) testCommand() *cobra.Command { return &cobra.Command{Use: "test", Hidden: true} }
