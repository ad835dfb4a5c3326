package alluxiotest

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
)

// Post calls the proxy without the client and its guards, and returns the status and the body.
func (s Server) Post(t require.TestingT, path, action, body string) (int, string) {
	escaped := strings.ReplaceAll(url.PathEscape(path), "%2F", "/")
	response, err := http.Post(s.Target.Proxies[0]+"/api/v1/paths/"+escaped+"/"+action, "application/json", strings.NewReader(body))
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(reply)
}

// File is what Alluxio believes of a file.
type File struct{ Length, InAlluxioPercentage int }

// Files returns the files that Alluxio knows under a path, by relative path, and imports none.
func (s Server) Files(t require.TestingT, path string) map[string]File {
	status, reply := s.Post(t, path, "list-status", `{"recursive":true,"loadMetadataType":"NEVER","commonOptions":{"syncIntervalMs":-1}}`)
	files := map[string]File{}
	if status != http.StatusOK {
		require.Contains(t, reply, "NOT_FOUND")
		return files
	}
	var entries []struct {
		File
		Path   string
		Folder bool
	}
	require.NoError(t, json.Unmarshal([]byte(reply), &entries))
	for _, entry := range entries {
		if !entry.Folder {
			files[strings.TrimPrefix(entry.Path, path+"/")] = entry.File
		}
	}
	return files
}

// Table is a folder of one test's own in a mount.
type Table struct {
	// Folder is on disk, and Path is in Alluxio.
	Folder, Path string
	t            testing.TB
}

// NewTable makes an empty folder in the mount at /lake, /scratch or /scratch/inner.
func (s Server) NewTable(t testing.TB, mount string) Table {
	name := "t" + strings.ToLower(rand.Text()[:8])
	table := Table{Folder: filepath.Join(s.Folder, filepath.Base(mount), name), Path: mount + "/" + name, t: t}
	require.NoError(t, os.Mkdir(table.Folder, 0o755))
	t.Cleanup(func() {
		s.Post(t, table.Path, "delete", `{"alluxioOnly":true,"recursive":true}`)
		require.NoError(t, os.RemoveAll(table.Folder))
	})
	return table
}

// Location is that of a relative path, or of the table for an empty one.
func (t Table) Location(path string) lake.Location {
	return lake.Location("file://" + t.Folder).Join(path)
}

// Put makes or replaces a file.
func (t Table) Put(path, content string) {
	name := filepath.Join(t.Folder, path)
	require.NoError(t.t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t.t, os.WriteFile(name, []byte(content), 0o644))
}

// Stored returns the mode of every file and folder on disk, and each file's time and bytes.
func (t Table) Stored() map[string]string {
	stored := map[string]string{}
	require.NoError(t.t, filepath.Walk(t.Folder, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if stored[name] = info.Mode().String(); info.IsDir() {
			return nil
		}
		content, err := os.ReadFile(name)
		stored[name] += info.ModTime().String() + string(content)
		return err
	}))
	return stored
}
