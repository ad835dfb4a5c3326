package origintest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// HadoopConf returns a folder of Hadoop's settings that holds these "NAME=VALUE" properties.
func HadoopConf(t testing.TB, properties ...string) string {
	var text strings.Builder
	for _, property := range properties {
		name, value, _ := strings.Cut(property, "=")
		fmt.Fprintf(&text, "<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte("<configuration>\n"+text.String()+"</configuration>\n"), 0o600))
	return dir
}
