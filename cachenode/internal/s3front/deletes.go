package s3front

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/xml"
	"maps"
	"net/http"
	"strings"

	"github.com/thermocline/thermocline/cachenode/internal/payload"
	"github.com/thermocline/thermocline/cachenode/internal/s3err"
)

const maxDeletes = 1000

var errMalformedDeletes = s3err.BadRequest("MalformedXML", "The body must be a Delete document that names 1 to 1000 keys.")

type deletesDocument struct {
	XMLName xml.Name `xml:"Delete"`
	Space   string   `xml:"xmlns,attr"`
	Quiet   bool
	Objects []deletedObject `xml:"Object"`
}

type deletedObject struct {
	Key              string
	VersionID        string `xml:"VersionId,omitempty"`
	ETag             string `xml:",omitempty"`
	LastModifiedTime string `xml:",omitempty"`
	Size             string `xml:",omitempty"`
	// Unknown could be a condition, without which too much would be deleted.
	Unknown []struct{} `xml:",any"`
}

func parseDeletes(body []byte) (document deletesDocument, err error) {
	if xml.Unmarshal(body, &document) != nil || len(document.Objects) == 0 || len(document.Objects) > maxDeletes {
		return document, errMalformedDeletes
	}
	for _, object := range document.Objects {
		if object.Key == "" || len(object.Unknown) > 0 {
			return document, errMalformedDeletes
		}
		if err := checkKey(object.Key); err != nil {
			return document, err
		}
	}
	return document, nil
}

// translateDeletes writes the document anew, so the store deletes the very keys that were
// authorised. One key that may not be written refuses them all.
func translateDeletes(r *request, p *passage) error {
	body, err := readDocument(p.body)
	if err != nil {
		return err
	}
	if err := payload.CheckDigests(r.Header, body); err != nil {
		return err
	}
	document, err := parseDeletes(body)
	if err != nil {
		return err
	}
	for i, object := range document.Objects {
		if !r.client.Write.File(r.bucketName, object.Key) {
			return errMayNotWrite
		}
		if _, document.Objects[i].Key, err = p.store.Locate(object.Key); err != nil {
			return err
		}
		p.changes = append(p.changes, object.Key)
	}
	document.Space = "http://s3.amazonaws.com/doc/2006-03-01/"
	if body, err = xml.Marshal(document); err != nil {
		return err
	}
	maps.DeleteFunc(p.Header, func(name string, _ []string) bool { return describesBody(name) })
	// Older stores want MD5 here, which newer SDKs no longer send.
	digest, hash := md5.Sum(body), sha256.Sum256(body)
	maps.Copy(p.Header, http.Header{"Content-Md5": {base64.StdEncoding.EncodeToString(digest[:])}, "Content-Type": {"application/xml"}})
	p.Body, p.Length, p.PayloadHash = bytes.NewReader(body), int64(len(body)), hex.EncodeToString(hash[:])
	return nil
}

func describesBody(header string) bool {
	return strings.Contains(header, "Checksum") || strings.Contains(header, "Content-") || header == "X-Amz-Trailer"
}
