package demo

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/thermocline/thermocline/internal/lake"
)

// engine reads as Trino does: one listing for a partition, and then ranges of each file.
type engine struct{ bucketURL string }

// answer is the result of SELECT sum(cents) on one partition.
type answer struct {
	cents            int64
	listing, reading time.Duration
	gets, hits       int
	bytes            int64
}

func (e engine) sum(ctx context.Context, partition lake.Partition) (result answer, err error) {
	start := time.Now()
	body, _, err := get(ctx, e.bucketURL+"?list-type=2&prefix="+url.QueryEscape(folder(partition)+"/"), "")
	if err != nil {
		return result, err
	}
	var listing struct {
		Contents []struct {
			Key  string
			Size int64
		}
	}
	if err := xml.Unmarshal(body, &listing); err != nil {
		return result, err
	}
	result.listing, start = time.Since(start), time.Now()
	for _, object := range listing.Contents {
		cents, err := sumFile(remoteFile{ctx: ctx, url: e.bucketURL + "/" + object.Key, counts: &result}, object.Size)
		if err != nil {
			return result, fmt.Errorf("read %s: %w", object.Key, err)
		}
		result.cents += cents
	}
	result.reading = time.Since(start)
	return result, nil
}

func (e engine) checkedSum(ctx context.Context, partition lake.Partition, want int64) (answer, error) {
	result, err := e.sum(ctx, partition)
	if err == nil && result.cents != want {
		err = fmt.Errorf("the cache gave the sum %d for %s, and the files hold %d", result.cents, partition, want)
	}
	return result, err
}

func sumFile(remote io.ReaderAt, size int64) (cents int64, err error) {
	file, err := parquet.OpenFile(remote, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(1<<20))
	if err != nil {
		return 0, err
	}
	pages := file.Root().Column("cents").Pages()
	defer func() { _ = pages.Close() }()
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return cents, nil
		} else if err != nil {
			return 0, err
		}
		values := page.Data()
		for _, value := range values.Int64() {
			cents += value
		}
		parquet.Release(page)
	}
}

type remoteFile struct {
	ctx    context.Context
	url    string
	counts *answer
}

func (f remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	body, header, err := get(f.ctx, f.url, fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1))
	if err != nil {
		return 0, err
	}
	f.counts.bytes += int64(len(body))
	if f.counts.gets++; header.Get("X-Cache") == "hit" {
		f.counts.hits++
	}
	if len(body) < len(p) {
		err = io.EOF
	}
	return copy(p, body), err
}

func get(ctx context.Context, address, byteRange string) ([]byte, http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, err
	}
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	return do(request)
}

func do(request *http.Request) ([]byte, http.Header, error) {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", request.Method, request.URL, response.Status, body)
	}
	return body, response.Header, err
}
