package commands

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/render"
)

func (a *app) rejected() *cobra.Command {
	var id int64
	return &cobra.Command{
		Use:   "rejected [ID]",
		Short: "List the events that could not be counted, or print one",
		Long: `List the events that could not be counted, with where each came from and why, or print one.

The store keeps the first MiB of each, for the newest 1,000 that fit in 64 MiB. An event can hold
the text of its query.`,
		Example: "  thermocline rejected\n  thermocline rejected 17 > event.json",
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				if id, err = strconv.ParseInt(args[0], 10, 64); err != nil || len(args) > 1 {
					return errors.New("name one id from the list, or none for the list")
				}
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			db, err := a.connectStore(command.Context())
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return a.listRejected(command.Context(), db)
			}
			return a.printRejected(command.Context(), db, id)
		},
	}
}

func (a *app) listRejected(ctx context.Context, db *store.Store) error {
	events, err := db.RejectedEvents(ctx)
	if err != nil {
		return err
	}
	if len(events) == 0 && a.Output == "table" {
		fmt.Fprintln(a.stderr, "No rejected events are kept.")
		return nil
	}
	rows := render.Rows{Columns: []string{"id", "time", "bytes", "source", "reason"}}
	for _, event := range events {
		rows.Add(int(event.ID), event.Time.Format(time.RFC3339), render.Bytes(event.Bytes), event.Source, event.Reason)
	}
	return rows.Write(a.stdout, a.Output)
}

func (a *app) printRejected(ctx context.Context, db *store.Store, id int64) error {
	body, size, found, err := db.RejectedBody(ctx, id)
	if err != nil {
		return err
	}
	if !found {
		return fmt.Errorf(`no rejected event has the id %d; "thermocline rejected" lists those that are kept`, id)
	}
	if size != int64(len(body)) {
		fmt.Fprintf(a.stderr, "Only the first %d bytes of this event were kept.\n", len(body))
	}
	_, err = fmt.Fprintf(a.stdout, "%s\n", body)
	return err
}
