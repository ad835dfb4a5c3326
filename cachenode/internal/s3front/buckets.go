package s3front

import (
	"encoding/xml"
	"maps"
	"net/http"
	"slices"

	"github.com/thermocline/thermocline/internal/origin"
)

// region is what clients that ask are told. Any region is accepted.
const region = "us-east-1"

type bucketsDocument struct {
	XMLName xml.Name      `xml:"http://s3.amazonaws.com/doc/2006-03-01/ ListAllMyBucketsResult"`
	Buckets []bucketEntry `xml:"Buckets>Bucket"`
}

type bucketEntry struct {
	Name         text
	CreationDate string
}

func (f *Front) listBuckets(w http.ResponseWriter, r *request) error {
	if err := r.allowOnly(); err != nil {
		return err
	}
	var document bucketsDocument
	for _, name := range slices.Sorted(maps.Keys(f.options.Buckets)) {
		if r.client.Sees(name) {
			document.Buckets = append(document.Buckets, bucketEntry{Name: text(name), CreationDate: timestamp(f.started)})
		}
	}
	writeXML(w, http.StatusOK, document)
	return nil
}

// headBucket succeeds only if the origin can be listed.
func headBucket(w http.ResponseWriter, r *request) error {
	if err := r.allowOnly(); err != nil {
		return err
	}
	if _, err := r.bucket.List(r.Context(), origin.Query{Delimiter: "/", Limit: 1}); err != nil {
		return err
	}
	w.Header().Set("X-Amz-Bucket-Region", region)
	return nil
}

// locationDocument is empty, which is how S3 says us-east-1.
type locationDocument struct {
	XMLName xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ LocationConstraint"`
}

func bucketLocation(w http.ResponseWriter, r *request) error {
	if err := r.allowOnly("location"); err != nil {
		return err
	}
	writeXML(w, http.StatusOK, locationDocument{})
	return nil
}
