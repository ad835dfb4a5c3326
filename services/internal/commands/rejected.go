package commands

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/thermocline/thermocline/services/internal/operate"
	"github.com/thermocline/thermocline/services/internal/render"
)

func (a *app) rejected() *cobra.Command {
	var id int64
	return a.operation(needsStore, &cobra.Command{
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
	}, func(ctx context.Context, s *session, args []string) error {
		if len(args) == 0 {
			return s.listRejected(ctx)
		}
		return s.printRejected(ctx, id)
	})
}

func (s *session) listRejected(ctx context.Context) error {
	events, err := s.operator.Rejected(ctx, everything)
	if err != nil {
		return err
	}
	rows := render.Rows{Columns: []string{"id", "time", "bytes", "source", "reason"}}
	for _, event := range events.Items {
		rows.Add(int(event.ID), event.Time.Format(time.RFC3339), event.Bytes, event.Source, event.Reason)
	}
	return s.write(rows, "No rejected events are kept.")
}

func (s *session) printRejected(ctx context.Context, id int64) error {
	kept, err := s.operator.RejectedBody(ctx, operate.RejectedRequest{ID: id})
	if err != nil {
		return err
	}
	if !kept.Whole {
		s.tell("Only the first %d bytes of this event were kept.", len(kept.Body))
	}
	_, err = fmt.Fprintf(s.stdout, "%s\n", kept.Body)
	return err
}
