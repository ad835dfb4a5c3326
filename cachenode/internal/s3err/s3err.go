// Package s3err is refusals under S3's own codes, which clients branch on.
package s3err

import "net/http"

// Error is a refusal. Its message goes to the client.
type Error struct {
	Status        int
	Code, Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// New returns a refusal.
func New(status int, code, message string) *Error {
	return &Error{Status: status, Code: code, Message: message}
}

// BadRequest returns a 400.
func BadRequest(code, message string) *Error { return New(http.StatusBadRequest, code, message) }

// InvalidArgument refuses one value.
func InvalidArgument(message string) *Error { return BadRequest("InvalidArgument", message) }

// InvalidRequest refuses a request's form.
func InvalidRequest(message string) *Error { return BadRequest("InvalidRequest", message) }

// AccessDenied refuses the client.
func AccessDenied(message string) *Error { return New(http.StatusForbidden, "AccessDenied", message) }

// NotImplemented refuses what the node does not understand.
func NotImplemented(message string) *Error {
	return New(http.StatusNotImplemented, "NotImplemented", message)
}
