package nodeapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/thermocline/thermocline/internal/lake"
)

// endLine follows the reports, and tells a finished stream from a broken one.
type endLine struct {
	End bool `json:"end"`
}

func handleProgress[Line any](mux *http.ServeMux, path string, parse func(string) (lake.Location, error), work func(context.Context, lake.Location, func(Line)) error) {
	handlePost(mux, path, func(w http.ResponseWriter, r *http.Request, request locationRequest) {
		location, err := parse(string(request.Location))
		if err != nil {
			answer(w, nil, Invalid(err))
			return
		}
		stream(w, func(report func(Line)) error { return work(r.Context(), location, report) })
	})
}

func stream[Line any](w http.ResponseWriter, work func(report func(Line)) error) {
	var mu sync.Mutex
	write := func(line any) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(w).Encode(line) // a caller that hangs up ends the work
		_ = http.NewResponseController(w).Flush()
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	if err := work(func(line Line) { write(line) }); err != nil {
		answer(w, nil, err)
		return
	}
	write(endLine{End: true})
}

func follow[Line any](ctx context.Context, c Client, path string, location lake.Location, report func(Line)) error {
	return followRequest(ctx, c, path, locationRequest{location}, report)
}

func followRequest[Line any](ctx context.Context, c Client, path string, request any, report func(Line)) error {
	body, err := c.send(ctx, http.MethodPost, path, request)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	for lines := json.NewDecoder(body); ; {
		var (
			text json.RawMessage
			line Line
			last endLine
		)
		if err = lines.Decode(&text); err == nil {
			err = errors.Join(json.Unmarshal(text, &line), json.Unmarshal(text, &last))
		}
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("the node stopped before the work was done")
		case err != nil:
			return fmt.Errorf("follow the work: %w", err)
		case last.End:
			return nil
		}
		report(line)
	}
}
