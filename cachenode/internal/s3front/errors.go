package s3front

import (
	"crypto/rand"
	"encoding/xml"
	"errors"
	"net/http"

	"github.com/thermocline/thermocline/cachenode/internal/s3err"
	"github.com/thermocline/thermocline/internal/origin"
)

var (
	errNoSuchBucket       = s3err.New(http.StatusNotFound, "NoSuchBucket", "This cache has no origin for the bucket.")
	errNoSuchKey          = s3err.New(http.StatusNotFound, "NoSuchKey", "The origin has no file with this key.")
	errKeyTooLong         = s3err.BadRequest("KeyTooLongError", "A key has at most 1024 bytes.")
	errInvalidURI         = s3err.BadRequest("InvalidURI", "The key is not UTF-8.")
	errPreconditionFailed = s3err.New(http.StatusPreconditionFailed, "PreconditionFailed", "The file does not meet the request's conditions.")
	errInvalidRange       = s3err.New(http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "The range selects no byte of the file.")
	errUnavailable        = s3err.New(http.StatusServiceUnavailable, "ServiceUnavailable", "The origin failed; the node's log says why. Try again.")
	errUnknownKey         = s3err.New(http.StatusForbidden, "InvalidAccessKeyId", "This cache has no access key with that id.")
	errMayNotRead         = s3err.AccessDenied("The access key may not read here.")
	errMayNotWrite        = s3err.AccessDenied("The access key may not write here.")
	errNotS3              = s3err.NotImplemented("This bucket's origin is not S3, so it is read-only, and has no versions, parts or client's keys.")
)

// translate never turns a fault into 403 or 404, which engines take as final.
func translate(err error) *s3err.Error {
	switch refusal, isRefusal := errors.AsType[*s3err.Error](err); {
	case isRefusal:
		return refusal
	case errors.Is(err, origin.ErrNotFound):
		return errNoSuchKey
	case errors.Is(err, origin.ErrInvalidKey):
		return s3err.InvalidArgument("The request is refused: " + origin.ErrInvalidKey.Error() + ".")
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

func writeError(w http.ResponseWriter, r *request, refusal *s3err.Error) {
	id := rand.Text()
	w.Header().Set("X-Amz-Request-Id", id)
	writeXML(w, refusal.Status, errorDocument{
		Code: refusal.Code, Message: refusal.Message, Key: r.key, BucketName: r.bucketName, RequestID: id,
	})
}
