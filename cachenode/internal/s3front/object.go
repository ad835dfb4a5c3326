package s3front

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/internal/origin"
)

const cacheHeader = "X-Cache"

func (f *Front) serveObject(w http.ResponseWriter, r *request) error {
	if !r.client.Read.File(r.bucketName, r.key) {
		return errMayNotRead
	}
	if r.Method == http.MethodGet {
		return f.getObject(w, r)
	}
	object, err := r.bucket.Stat(r.Context(), r.key)
	if err != nil {
		return err
	}
	status, selected := decide(r.Header, object)
	if err := describe(w.Header(), object, status, selected); err != nil {
		return err
	}
	w.WriteHeader(status)
	return nil
}

func (f *Front) getObject(w http.ResponseWriter, r *request) error {
	w.Header().Set(cacheHeader, string(bucket.Bypass)) // unless a file is sent
	var status int
	var selected byteRange
	stream, err := r.bucket.Open(r.Context(), r.key, func(object origin.Object) bucket.Selection {
		status, selected = decide(r.Header, object)
		return selection(object, status, selected)
	})
	if err != nil {
		return err
	}
	return f.answer(w, r, stream, status, selected)
}

func selection(object origin.Object, status int, selected byteRange) bucket.Selection {
	// A refusal must not rest on memory: Presto takes a 416 for the end of the file. And clients
	// check a whole file against its ETag unless the stored headers, which no listing has, say not to.
	confirm := status >= http.StatusMultipleChoices || (status == http.StatusOK && object.Header == nil)
	return bucket.Selection{Offset: selected.offset, Length: selected.length, Confirm: confirm}
}

// answer ends every GET of a file, and closes its stream.
func (f *Front) answer(w http.ResponseWriter, r *request, stream *bucket.Stream, status int, selected byteRange) error {
	defer func() {
		if err := stream.Close(); err != nil {
			f.options.Log.Debug("a stream did not close cleanly", "error", err)
		}
	}()
	if err := describe(w.Header(), stream.Object, status, selected); err != nil {
		return err
	}
	if status == http.StatusNotModified {
		w.WriteHeader(status)
		return nil
	}
	w.Header().Set(cacheHeader, string(stream.Result))
	f.options.Gets[stream.Result].Inc()
	w.WriteHeader(status)
	f.send(w, r, stream)
	return nil
}

func (f *Front) send(w io.Writer, r *request, stream *bucket.Stream) {
	var sent int64
	if f.options.Traffic != nil {
		defer func() { f.options.Traffic.Served(r.bucketName, r.key, sent) }()
	}
	for {
		piece, err := stream.Next()
		if err != nil {
			f.breakOff(r, err)
		}
		if piece == nil {
			return
		}
		n, err := w.Write(piece)
		sent += int64(n)
		f.options.Served.Add(float64(n))
		if err != nil {
			return // the client hung up
		}
	}
}

// breakOff does not return. Once the status is out, only a broken connection can tell the client.
func (f *Front) breakOff(r *request, err error) {
	f.recordFault(r, err)
	panic(http.ErrAbortHandler)
}

// describe sets the headers of the reply that decide chose, or returns it as a refusal.
func describe(header http.Header, object origin.Object, status int, selected byteRange) error {
	switch status {
	case http.StatusPreconditionFailed:
		return errPreconditionFailed
	case http.StatusRequestedRangeNotSatisfiable:
		header.Set("Content-Range", fmt.Sprintf("bytes */%d", object.Size))
		return errInvalidRange
	}
	// Every hit comes through here, so the values share one slice, and the names are not canonicalised.
	values, scratch := make([]string, 0, 7), make([]byte, 0, 80)
	set := func(name, value string) {
		values = append(values, value)
		header[name] = slices.Clip(values[len(values)-1:])
	}
	if status == http.StatusPartialContent {
		span := append(strconv.AppendInt(append(scratch, "bytes "...), selected.offset, 10), '-')
		span = append(strconv.AppendInt(span, selected.offset+selected.length-1, 10), '/')
		set("Content-Range", string(strconv.AppendInt(span, object.Size, 10)))
	}
	set("ETag", `"`+object.Version+`"`) // not "Etag": some clients match the name by case
	set("Last-Modified", object.Modified.UTC().Format(http.TimeFormat))
	if status != http.StatusNotModified {
		set("Accept-Ranges", "bytes")
		set("Content-Length", strconv.FormatInt(selected.length, 10))
		set("Content-Type", "application/octet-stream")
		set("X-Content-Type-Options", "nosniff")
		for name, values := range object.Header {
			header[spelt(name)] = values
		}
	}
	return nil
}
