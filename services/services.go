// Package services is the thermocline program: the one place that picks back ends and wires daemons.
package services

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/thermocline/thermocline/services/internal/commands"
	"github.com/thermocline/thermocline/services/internal/config"
)

// Main runs the command line, and returns the exit status: 0 done, 1 failed, 2 wrong usage.
func Main() int {
	if err := config.CheckArguments(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "thermocline:", err)
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return commands.Execute(ctx, os.Args[1:])
}
