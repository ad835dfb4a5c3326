package origin

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

func (b *s3Bucket) List(ctx context.Context, query Query) (Page, error) {
	for {
		page, err := b.listOnce(ctx, query)
		if err != nil {
			return Page{}, fmt.Errorf("list %s: %w", b.root.Join(query.Prefix), err)
		}
		if page.Len() > query.limit() {
			return withoutLast(page), nil
		}
		// S3 sends empty pages while it steps over deleted files.
		if page.Len() > 0 || page.Next == nil {
			return page, nil
		}
		query.Token = page.Next.Token
	}
}

// withoutLast leaves a page's last entry to the next page.
func withoutLast(page Page) Page {
	last := page.last()
	page.Objects = slices.DeleteFunc(page.Objects, func(object Object) bool { return object.Key == last })
	page.Folders = slices.DeleteFunc(page.Folders, func(folder string) bool { return folder == last })
	page.Next = &Cursor{After: page.last()}
	return page
}

func (b *s3Bucket) listOnce(ctx context.Context, query Query) (Page, error) {
	if err := checkKey(query.parent()); err != nil {
		return Page{}, err
	}
	request := &s3.ListObjectsV2Input{
		Bucket: &b.name,
		Prefix: aws.String(b.prefix + query.Prefix),
		// Asked for one key, MinIO calls the listing complete if the prefix is itself a key.
		MaxKeys:      aws.Int32(int32(max(query.limit(), 2))),
		EncodingType: types.EncodingTypeUrl, // XML cannot carry every key
	}
	if query.Delimiter != "" {
		request.Delimiter = &query.Delimiter
	}
	// MinIO refuses a start outside the prefix, which means everything or nothing.
	switch {
	case query.Token != "":
		request.ContinuationToken = &query.Token
	case query.After != "" && strings.HasPrefix(query.After, query.Prefix):
		request.StartAfter = aws.String(b.prefix + query.After)
	case query.After > query.Prefix:
		return Page{}, nil
	}
	reply, err := b.client.ListObjectsV2(ctx, request)
	if err != nil {
		return Page{}, err
	}
	if reply.IsTruncated == nil {
		return Page{}, errors.New("the reply is not a listing")
	}
	page, err := b.entries(query, reply)
	if err != nil || !*reply.IsTruncated {
		return page, err
	}
	page.Next = &Cursor{After: max(query.After, page.last()), Token: aws.ToString(reply.NextContinuationToken)}
	if page.Next.Token == "" || page.Next.Token == query.Token {
		return Page{}, errors.New("the listing is cut short, with no way to go on")
	}
	return page, nil
}

func (b *s3Bucket) entries(query Query, reply *s3.ListObjectsV2Output) (page Page, err error) {
	// The origin's own "prefix/" marker has the empty key, and is left out. So is the folder
	// that After lies in, which some stores repeat.
	wanted := func(key string) bool { return key != "" && (query.Token != "" || key > query.After) }
	for _, file := range reply.Contents {
		key, err := b.listedKey(query, file.Key, reply.EncodingType)
		if err != nil {
			return Page{}, err
		}
		if !wanted(key) {
			continue
		}
		object, err := s3Object(key, file.Size, file.ETag, file.LastModified)
		if err != nil {
			return Page{}, err
		}
		page.Objects = append(page.Objects, object)
	}
	for _, folder := range reply.CommonPrefixes {
		key, err := b.listedKey(query, folder.Prefix, reply.EncodingType)
		if err != nil {
			return Page{}, err
		}
		if wanted(key) {
			page.Folders = append(page.Folders, key)
		}
	}
	return page, nil
}

func (b *s3Bucket) listedKey(query Query, listed *string, encoding types.EncodingType) (key string, err error) {
	key = aws.ToString(listed)
	if encoding == types.EncodingTypeUrl {
		if key, err = url.QueryUnescape(key); err != nil {
			return "", err
		}
	}
	if !strings.HasPrefix(key, b.prefix+query.Prefix) {
		return "", errors.New("the store listed a key outside the prefix")
	}
	return key[len(b.prefix):], nil
}
