package metastore

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

type folderOwner struct {
	t    *testing.T
	root string
}

func (o folderOwner) database() string { return "sales" }

func (o folderOwner) path(partition lake.Partition) string {
	return filepath.Join(o.root, partition.Table.Database+".db", partition.Table.Name, partition.Name)
}

func (o folderOwner) put(path string, bytes int) {
	require.NoError(o.t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(o.t, os.WriteFile(path, make([]byte, bytes), 0o600))
}

func (o folderOwner) create(table lake.Table, format Format, _ ...string) {
	sign := map[Format]string{Plain: "_SUCCESS", Iceberg: "metadata/1.metadata.json", Delta: "_delta_log/0.json", Hudi: ".hoodie/hoodie.properties"}
	o.put(filepath.Join(o.path(table.Partition("")), sign[format]), 1)
}

func (o folderOwner) write(partition lake.Partition, bytes int) {
	o.put(filepath.Join(o.path(partition), "data"), bytes)
}
func (o folderOwner) drop(partition lake.Partition) {
	require.NoError(o.t, os.RemoveAll(o.path(partition)))
}
func (o folderOwner) dropTable(table lake.Table) { o.drop(table.Partition("")) }

func openFolders(t *testing.T) (Catalog, owner) {
	root := filepath.Join(t.TempDir(), "a warehouse")
	require.NoError(t, os.Mkdir(root, 0o750))
	catalog, err := Open("file://"+root+"/", storetest.New(t), Options{})
	require.NoError(t, err)
	return catalog, folderOwner{t: t, root: root}
}

func TestDirectoryConforms(t *testing.T) { conform(t, openFolders) }

func folderSuite(t *testing.T) (*suite, folderOwner) {
	catalog, owner := openFolders(t)
	return &suite{T: t, owner: owner, catalog: catalog, table: lake.NewTable("sales", "orders")}, owner.(folderOwner)
}

func TestFoldersMayBeSpeltLoosely(t *testing.T) {
	s, o := folderSuite(t)
	o.put(filepath.Join(o.root, "Sales.DB/Orders/TS=12:30/a"), 5)
	o.put(filepath.Join(o.root, "Sales.DB/Orders/TS=12:30/bucket/b"), 6)
	o.put(filepath.Join(o.root, "Sales.DB/Orders/TS=12:30/_SUCCESS"), 100)
	o.put(filepath.Join(o.root, "Sales.DB/Orders/_temporary/ts=1/a"), 1)
	assert.Equal(t, []string{"ts=12%3A30"}, s.names())
	partition := s.setTags("ts=12%3A30", lake.Tags{"bi": expiry})
	assert.Equal(t, lake.Location("file://"+o.root+"/Sales.DB/Orders/TS=12:30"), partition.Location)
	assert.EqualValues(t, 11, partition.Bytes)
}

func TestNothingIsWrittenIntoTheWarehouse(t *testing.T) {
	s, o := folderSuite(t)
	o.write(s.table.Partition("dt=1"), 1)
	listing := func() (entries []string) {
		require.NoError(t, filepath.Walk(o.root, func(path string, info fs.FileInfo, err error) error {
			entries = append(entries, path+fs.FormatFileInfo(info)+info.ModTime().String())
			return err
		}))
		return entries
	}
	before := listing()
	s.changes()
	s.setTags("dt=1", lake.Tags{"bi": expiry})
	assert.Equal(t, before, listing())
}

func TestAMissingWarehouseIsNoDrop(t *testing.T) {
	s, o := folderSuite(t)
	o.write(s.table.Partition("dt=1"), 1)
	s.changes()
	require.NoError(t, os.Rename(o.root, o.root+".away"))
	_, err := s.catalog.EditTags(t.Context(), s.table.Partition("dt=1"), func(lake.Tags) {})
	require.ErrorContains(t, err, o.root)
	require.NotErrorIs(t, err, ErrNotFound)
	require.Error(t, s.catalog.(*directory).scan(t.Context()))
	require.NoError(t, os.Rename(o.root+".away", o.root))
	assert.Empty(t, s.changes())
}
