package s3front

import (
	"encoding/xml"
	"net/http"
	"net/url"
	"strings"

	"github.com/thermocline/thermocline/internal/origin"
)

// listingDocument serves both versions: Marker and NextMarker are the first's, and the fields
// from StartAfter to KeyCount the second's.
type listingDocument struct {
	XMLName               xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ ListBucketResult"`
	Name                  text
	Prefix                text
	Marker                *text
	NextMarker            text   `xml:",omitempty"`
	StartAfter            text   `xml:",omitempty"`
	ContinuationToken     text   `xml:",omitempty"`
	NextContinuationToken string `xml:",omitempty"`
	KeyCount              *int
	MaxKeys               int
	Delimiter             text   `xml:",omitempty"`
	EncodingType          string `xml:",omitempty"`
	IsTruncated           bool
	Contents              []listedFile
	CommonPrefixes        []listedFolder
}

type listedFile struct {
	Key          text
	LastModified string
	ETag         text
	Size         int64
	StorageClass string
}

type listedFolder struct{ Prefix text }

func (f *Front) listObjects(w http.ResponseWriter, r *request) error {
	if err := r.allowOnly(listParams...); err != nil {
		return err
	}
	query, err := parseListQuery(r.params)
	if err != nil {
		return err
	}
	if !r.client.Read.Prefix(r.bucketName, query.Prefix) {
		return errMayNotRead
	}
	var page origin.Page
	if query.Limit > 0 {
		if page, err = r.bucket.List(r.Context(), query.Query); err != nil {
			return err
		}
	}
	// A later page is the same listing, and a limit of one or two only asks whether the folder is there.
	if f.options.Traffic != nil && query.Cursor == (origin.Cursor{}) && query.Limit > 2 {
		f.options.Traffic.Listed(r.bucketName, query.Prefix)
	}
	writeXML(w, http.StatusOK, newListing(r, query, page))
	return nil
}

func newListing(r *request, query listQuery, page origin.Page) listingDocument {
	document := listingDocument{
		Name:        text(r.bucketName),
		Prefix:      query.encode(query.Prefix),
		Delimiter:   query.encode(query.Delimiter),
		MaxKeys:     query.Limit,
		IsTruncated: page.Next != nil,
	}
	if query.urlEncoded {
		document.EncodingType = "url"
	}
	if query.v2 {
		document.KeyCount = new(page.Len())
		document.StartAfter = query.encode(r.params.Get("start-after"))
		document.ContinuationToken = text(r.params.Get("continuation-token"))
		if page.Next != nil {
			document.NextContinuationToken = encodeToken(*page.Next)
		}
	} else {
		document.Marker = new(query.encode(query.After))
		if page.Next != nil {
			document.NextMarker = query.encode(page.Next.After)
		}
	}
	for _, object := range page.Objects {
		document.Contents = append(document.Contents, listedFile{
			Key:          query.encode(object.Key),
			LastModified: timestamp(object.Modified),
			ETag:         text(`"` + object.Version + `"`),
			Size:         object.Size,
			StorageClass: "STANDARD",
		})
	}
	for _, folder := range page.Folders {
		document.CommonPrefixes = append(document.CommonPrefixes, listedFolder{query.encode(folder)})
	}
	return document
}

// encode follows S3: a space is "+", a plus is "%2B", and slashes stay.
func (q listQuery) encode(key string) text {
	if q.urlEncoded {
		key = strings.ReplaceAll(url.QueryEscape(key), "%2F", "/")
	}
	return text(key)
}
