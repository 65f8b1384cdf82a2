package cli

import "github.com/spf13/cobra"

func (t *Tool) slurmCommand() *cobra.Command { return &cobra.Command{Use: "slurm", Hidden: true} }
