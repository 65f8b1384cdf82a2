package cli

import "github.com/spf13/cobra"

func (t *Tool) eventsCommand() *cobra.Command { return &cobra.Command{Use: "events", Hidden: true} }
