// Package sigv4 checks the signatures of S3 requests: in a header, presigned, and on each chunk of a body.
package sigv4

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/s3err"
)

const (
	algorithm  = "AWS4-HMAC-SHA256"
	timeLayout = "20060102T150405Z"
	scopeEnd   = "/s3/aws4_request"

	maxSkew     = 15 * time.Minute
	maxValidity = 7 * 24 * time.Hour

	// UnsignedPayload stands for the hash of a body that the signature does not cover.
	UnsignedPayload = "UNSIGNED-PAYLOAD"
	// EmptyHash is the SHA-256 of nothing.
	EmptyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
)

var errOtherScheme = s3err.InvalidRequest("Only signatures of the kind " + algorithm + " are accepted.")

// Claim is what a request says of its own signature. None of it is true until Verify says so.
type Claim struct {
	KeyID string
	// PayloadHash is what was signed in place of the body.
	PayloadHash string

	// scope is "DATE/REGION/s3/aws4_request".
	scope, signedHeaders, signature string
	signed                          time.Time
	// validity is zero unless the request is presigned.
	validity time.Duration
}

// Parse finds a request's signature.
func Parse(header http.Header, query url.Values) (Claim, error) {
	authorization := header.Get("Authorization")
	switch presigned := query.Has("X-Amz-Algorithm"); {
	case authorization != "" && presigned:
		return Claim{}, s3err.InvalidArgument("A request is signed in a header or in its query, not in both.")
	case authorization != "":
		return parseHeader(authorization, header)
	case presigned:
		return parseQuery(query, header)
	case query.Has("Signature"):
		return Claim{}, errOtherScheme
	}
	return Claim{}, s3err.AccessDenied("This cache answers only signed requests.")
}

func parseHeader(authorization string, header http.Header) (claim Claim, err error) {
	fields, ok := strings.CutPrefix(authorization, algorithm+" ")
	if !ok {
		return claim, errOtherScheme
	}
	var credential string
	for field := range strings.SplitSeq(fields, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); name {
		case "Credential":
			credential = value
		case "SignedHeaders":
			claim.signedHeaders = value
		case "Signature":
			claim.signature = value
		}
	}
	claim.PayloadHash = cmp.Or(header.Get("X-Amz-Content-Sha256"), EmptyHash)
	date := header.Get("X-Amz-Date")
	if date == "" {
		date = header.Get("Date")
		if parsed, err := http.ParseTime(date); err == nil {
			date = parsed.UTC().Format(timeLayout)
		}
	}
	if fault := claim.complete(credential, date); fault != "" {
		return Claim{}, s3err.BadRequest("AuthorizationHeaderMalformed", fault)
	}
	return claim, nil
}

func parseQuery(query url.Values, header http.Header) (Claim, error) {
	if query.Get("X-Amz-Algorithm") != algorithm {
		return Claim{}, errOtherScheme
	}
	seconds, err := strconv.ParseUint(query.Get("X-Amz-Expires"), 10, 31)
	claim := Claim{
		PayloadHash:   cmp.Or(query.Get("X-Amz-Content-Sha256"), header.Get("X-Amz-Content-Sha256"), UnsignedPayload),
		signedHeaders: query.Get("X-Amz-SignedHeaders"),
		signature:     query.Get("X-Amz-Signature"),
		validity:      time.Duration(seconds) * time.Second,
	}
	fault := claim.complete(query.Get("X-Amz-Credential"), query.Get("X-Amz-Date"))
	if err != nil || claim.validity == 0 || claim.validity > maxValidity {
		fault = "X-Amz-Expires must be from 1 to 604800 seconds."
	}
	if fault != "" {
		return Claim{}, s3err.BadRequest("AuthorizationQueryParametersError", fault)
	}
	return claim, nil
}

// complete reads what both forms share, and returns what is wrong with it. Any region will do.
func (c *Claim) complete(credential, date string) (fault string) {
	c.KeyID, c.scope, _ = strings.Cut(credential, "/")
	signed, err := time.Parse(timeLayout, date)
	c.signed = signed
	switch {
	case err != nil:
		return "X-Amz-Date must be a time such as 20261201T100000Z."
	case c.KeyID == "" || strings.Count(c.scope, "/") != 3 || !strings.HasSuffix(c.scope, scopeEnd):
		return "The credential must read KEY/DATE/REGION" + scopeEnd + "."
	case !strings.HasPrefix(c.scope, date[:len("20060102")]+"/"):
		return "The credential's date is not that of the request."
	case c.signature == "":
		return "The signature is missing."
	case !c.signs("host"):
		return "The signed headers must include host."
	}
	return ""
}

func (c *Claim) signs(header string) bool {
	for name := range strings.SplitSeq(c.signedHeaders, ";") {
		if strings.EqualFold(name, header) {
			return true
		}
	}
	return false
}

func (c *Claim) checkTime(now time.Time) error {
	switch age := now.Sub(c.signed); {
	case age < -maxSkew, c.validity == 0 && age > maxSkew:
		return s3err.New(http.StatusForbidden, "RequestTimeTooSkewed", "The request's time is over 15 minutes from the node's.")
	case c.validity > 0 && age > c.validity:
		return s3err.AccessDenied("Request has expired")
	}
	return nil
}
