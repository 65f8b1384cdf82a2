package cli

import "github.com/spf13/cobra"

func (t *Tool) reportCommand() *cobra.Command { return &cobra.Command{Use: "report", Hidden: true} }
