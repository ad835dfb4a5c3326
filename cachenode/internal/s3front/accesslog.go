package s3front

import (
	"cmp"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// loggedReply notes what the access log says of a reply.
type loggedReply struct {
	http.ResponseWriter
	began  time.Time
	status int
	sent   int64
}

func (l *loggedReply) WriteHeader(status int) {
	l.status = status
	l.ResponseWriter.WriteHeader(status)
}

func (l *loggedReply) Write(p []byte) (int, error) {
	n, err := l.ResponseWriter.Write(p)
	l.sent += int64(n)
	return n, err
}

// Unwrap lets an http.ResponseController flush.
func (l *loggedReply) Unwrap() http.ResponseWriter { return l.ResponseWriter }

// record takes no header but Range, and no parameter's value but the prefix: signatures and
// encryption keys travel in the others.
func (l *loggedReply) record(log *slog.Logger, r *request) {
	var client, operation string
	if r.client != nil {
		client, operation = r.client.ID, strings.Join(slices.Sorted(maps.Keys(r.params)), ",")
	}
	if r.Method == http.MethodHead {
		l.sent = 0
	}
	promised, _ := strconv.ParseInt(l.Header().Get("Content-Length"), 10, 64)
	log.LogAttrs(r.Context(), slog.LevelInfo, "request",
		slog.String("remote", r.RemoteAddr),
		slog.String("client", client),
		slog.String("method", r.Method),
		slog.String("bucket", r.bucketName),
		slog.String("key", cmp.Or(r.key, r.params.Get("prefix"))),
		slog.String("parameters", operation),
		slog.String("range", r.Header.Get("Range")),
		slog.Int("status", cmp.Or(l.status, http.StatusOK)),
		slog.String("cache", l.Header().Get(cacheHeader)),
		slog.Int64("bytes", l.sent),
		slog.Bool("complete", r.Method == http.MethodHead || l.sent >= promised),
		slog.Float64("seconds", time.Since(l.began).Seconds()),
	)
}
