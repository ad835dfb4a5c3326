package s3front

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/bucket"
	"github.com/thermocline/thermocline/internal/origin"
)

const cacheHeader = "X-Cache"

// Replies share these values, which nothing may change.
var (
	cacheValues = map[bucket.Result][]string{
		bucket.Hit: {string(bucket.Hit)}, bucket.Miss: {string(bucket.Miss)}, bucket.Bypass: {string(bucket.Bypass)},
	}
	inBytes, octetStream, noSniff = []string{"bytes"}, []string{"application/octet-stream"}, []string{"nosniff"}
)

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
	w.Header()[cacheHeader] = cacheValues[stream.Result]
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
	// Every hit comes through here, so the values share one string, and the names are not canonicalised.
	text := append(strconv.AppendInt(append(make([]byte, 0, 256), "bytes "...), selected.offset, 10), '-')
	text = append(strconv.AppendInt(text, selected.offset+selected.length-1, 10), '/')
	text = strconv.AppendInt(text, object.Size, 10)
	etag := len(text)
	text = append(append(append(text, '"'), object.Version...), '"')
	modified := len(text)
	text = appendDate(text, object.Modified)
	length := len(text)
	all := string(strconv.AppendInt(text, selected.length, 10))
	values := []string{all[:etag], all[etag:modified], all[modified:length], all[length:]}
	if status == http.StatusPartialContent {
		header["Content-Range"] = values[0:1:1]
	}
	header["ETag"] = values[1:2:2] // not "Etag": some clients match the name by case
	header["Last-Modified"] = values[2:3:3]
	if status != http.StatusNotModified {
		header["Content-Length"] = values[3:]
		header["Accept-Ranges"], header["Content-Type"], header["X-Content-Type-Options"] = inBytes, octetStream, noSniff
		for name, values := range object.Header {
			header[spelt(name)] = values
		}
	}
	return nil
}

// appendDate writes http.TimeFormat, without reading that layout anew for every hit.
func appendDate(text []byte, t time.Time) []byte {
	t = t.UTC()
	var scratch [len(time.RFC3339)]byte
	iso := t.AppendFormat(scratch[:0], time.RFC3339) // the one layout with a fast path
	if len(iso) != len("2006-01-02T15:04:05Z") {
		return t.AppendFormat(text, http.TimeFormat)
	}
	text = append(append(append(text, t.Weekday().String()[:3]...), ", "...), iso[8:10]...)
	text = append(append(append(text, ' '), t.Month().String()[:3]...), ' ')
	return append(append(append(append(text, iso[:4]...), ' '), iso[11:19]...), " GMT"...)
}
