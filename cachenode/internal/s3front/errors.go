package s3front

import (
	"crypto/rand"
	"encoding/xml"
	"errors"
	"net/http"

	"github.com/thermocline/thermocline/internal/origin"
)

// s3Error is a refusal under one of S3's own codes, which clients branch on.
type s3Error struct {
	status  int
	code    string
	message string
}

func (e *s3Error) Error() string { return e.code + ": " + e.message }

var (
	errNoSuchBucket       = &s3Error{http.StatusNotFound, "NoSuchBucket", "This cache has no origin for the bucket."}
	errNoSuchKey          = &s3Error{http.StatusNotFound, "NoSuchKey", "The origin has no file with this key."}
	errKeyTooLong         = &s3Error{http.StatusBadRequest, "KeyTooLongError", "A key has at most 1024 bytes."}
	errInvalidURI         = &s3Error{http.StatusBadRequest, "InvalidURI", "The key is not UTF-8."}
	errPreconditionFailed = &s3Error{http.StatusPreconditionFailed, "PreconditionFailed", "The file does not meet the request's conditions."}
	errInvalidRange       = &s3Error{http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "The range selects no byte of the file."}
	errUnavailable        = &s3Error{http.StatusServiceUnavailable, "ServiceUnavailable", "The origin could not be read; the node's log says why. Try again."}
)

func invalidArgument(message string) *s3Error {
	return &s3Error{http.StatusBadRequest, "InvalidArgument", message}
}

func notImplemented(message string) *s3Error {
	return &s3Error{http.StatusNotImplemented, "NotImplemented", message}
}

// translate never turns a fault into 403 or 404, which engines take as final.
func translate(err error) *s3Error {
	switch {
	case errors.Is(err, origin.ErrNotFound):
		return errNoSuchKey
	case errors.Is(err, origin.ErrInvalidKey):
		return invalidArgument("The request is refused: " + origin.ErrInvalidKey.Error() + ".")
	}
	return errUnavailable
}

type errorDocument struct {
	XMLName    xml.Name `xml:"Error"`
	Code       string
	Message    string
	Key        string `xml:",omitempty"`
	BucketName string `xml:",omitempty"`
	RequestID  string `xml:"RequestId"`
}

func writeError(w http.ResponseWriter, r *request, refusal *s3Error) {
	id := rand.Text()
	w.Header().Set("X-Amz-Request-Id", id)
	writeXML(w, refusal.status, errorDocument{
		Code: refusal.code, Message: refusal.message, Key: r.key, BucketName: r.bucketName, RequestID: id,
	})
}
