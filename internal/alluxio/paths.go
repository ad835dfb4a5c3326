package alluxio

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
)

// These are all the requests that a proxy is ever sent. They are constants so that no value can
// turn a delete into a real one, which is what Alluxio does unless it is told alluxioOnly.
const (
	neverSync = `"commonOptions":{"syncIntervalMs":-1}`
	// Unless told otherwise, a look at a path imports it from the under-store.
	peek     = `{"loadMetadataType":"NEVER",` + neverSync + `}`
	peekTree = `{"recursive":true,"loadMetadataType":"NEVER",` + neverSync + `}`
	syncTree = `{"recursive":true,"commonOptions":{"syncIntervalMs":0}}`
	reimport = `{"loadMetadataType":"ALWAYS",` + neverSync + `}`
	forget   = `{"alluxioOnly":true,"recursive":true,` + neverSync + `}`
	// 2.9.3 knows syncParentNextTime, and 2.9.0 refuses it.
	forgetAndRelist = `{"alluxioOnly":true,"recursive":true,"syncParentNextTime":true,` + neverSync + `}`
)

// entry is a file or folder as Alluxio has it.
type entry struct {
	Path, UfsPath                            string
	FileID, MountID, Length                  int64
	InAlluxioPercentage                      int64
	Folder, Completed, Persisted, MountPoint bool
}

// pathURL keeps the path's leading slash after the route's own.
func pathURL(proxy, path, action string) string {
	names := strings.Split(path, "/")
	for i, name := range names {
		names[i] = url.PathEscape(name)
	}
	return proxy + "/api/v1/paths/" + strings.Join(names, "/") + "/" + action
}

func (c *Client) onPath(ctx context.Context, state *State, address lake.Location, action, request string, read func(*json.Decoder) error) error {
	return c.proxies.try(ctx, state.Proxies, func(proxy string) error {
		return c.call(ctx, pathURL(proxy, pathOf(address), action), []byte(request), read)
	})
}

func (c *Client) status(ctx context.Context, state *State, address lake.Location) (found entry, err error) {
	err = c.onPath(ctx, state, address, "get-status", peek, into(&found))
	return found, err
}

// list decodes entry by entry, since a listing has no pages and takes 2 KB for each.
func (c *Client) list(ctx context.Context, state *State, address lake.Location, request string) (entries []entry, err error) {
	err = c.onPath(ctx, state, address, "list-status", request, func(decoder *json.Decoder) error {
		entries = nil
		_, err := decoder.Token()
		for err == nil && decoder.More() {
			entries = append(entries, entry{})
			err = decoder.Decode(&entries[len(entries)-1])
		}
		if err == nil {
			_, err = decoder.Token()
		}
		return err
	})
	return entries, err
}
