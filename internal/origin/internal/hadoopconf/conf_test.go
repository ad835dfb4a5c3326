package hadoopconf

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/thermocline/thermocline/internal/lake"
)

type files map[string]string

func (f files) write(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range f {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func core(text string) files { return files{"core-site.xml": text} }

func document(parts ...string) string {
	return `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">` + strings.Join(parts, "\n") + "</configuration>\n"
}

func property(name, value string) string {
	return "<property><name>" + name + "</name><value>" + value + "</value></property>"
}

// confOf takes "NAME=VALUE" lines.
func confOf(lines string) *Conf {
	conf := &Conf{dir: "conf", values: map[string]string{}, final: map[string]bool{}}
	for line := range strings.Lines(lines) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		conf.values[name] = value
	}
	return conf
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Setenv("SET", "fé")
	t.Setenv("EMPTY", "")
	plain := document(property("k", "café"))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + plain)
	require.NoError(t, err)
	for name, saved := range map[string]files{
		"mark and CRLF": core("\uFEFF<?xml version=\"1.0\"?>\r\n" + document("\r\n", property("\r\n k\r\n", "\r\n café\r\n"))),
		"UTF-16":        core(wide),
		"Latin-1":       core(`<?xml version="1.0" encoding="ISO-8859-1"?>` + document(property("k", "caf\xe9"))),
		"comments": core(`<?xml-stylesheet href="configuration.xsl"?><!-- licence -->` +
			document(property("k", "ca<!-- x -->fé"), "<!--", property("k", "old"), "-->") + "<!-- end -->"),
		"CDATA":                       core(document(property("k", "<![CDATA[ca]]>f&#233;"))),
		"attributes":                  core(document(`<property name="k" value="café"/>`)),
		"variables":                   core(document(property("k", "${a${n}}${env.SET}"), property("n", "1"), property("a1", "ca"))),
		"defaults of variables":       core(document(property("k", "${env.EMPTY:-ca}${env.EMPTY-no}${env.NO_SUCH_VARIABLE-fé}"))),
		"another's unknown variable":  core(document(property("other", "${java.home}"), property("k", "café"))),
		"the later file wins":         {"core-site.xml": document(property("k", "old")), "hdfs-site.xml": plain},
		"unless its value is empty":   {"core-site.xml": plain, "hdfs-site.xml": document(property("k", ""))},
		"or the first is final":       {"core-site.xml": document(`<property><name>k</name><value>café</value><final>true</final></property>`), "hdfs-site.xml": document(property("k", "new"))},
		"includes":                    {"core-site.xml": document(property("k", "old"), `<xi:include href="d/a.xml"/>`), "d/a.xml": document(`<xi:include href="b.xml"/>`), "d/b.xml": plain},
		"an include with a fallback":  core(document(`<xi:include href="none.xml"><xi:fallback>`, property("k", "café"), `</xi:fallback></xi:include>`)),
		"a fallback that is not used": {"core-site.xml": document(`<xi:include href="a.xml"><xi:fallback>`, property("k", "no"), `</xi:fallback></xi:include>`), "a.xml": plain},
	} {
		conf, err := Load(saved.write(t))
		require.NoError(t, err, name)
		value, err := conf.Get("k")
		require.NoError(t, err, name)
		assert.Equal(t, "café", value, name)
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for words, saved := range map[string]files{
		"neither core-site.xml nor hdfs-site.xml":   {"yarn-site.xml": document()},
		"core-site.xml: it holds no":                core(""),
		"core-site.xml: XML syntax error on line 2": core("<configuration>\n<property></configuration>"),
		"starts with <html>":                        core("<html/>"),
		"<property> comes after </configuration>":   core(document() + property("k", "v")),
		`"klingon": unknown encoding`:               core(`<?xml version="1.0" encoding="klingon"?>` + document()),
		"none.xml: no such file":                    core(document(`<xi:include href="none.xml"/>`)),
		"core-site.xml includes itself":             core(document(`<xi:include href="./core-site.xml"/>`)),
		"only a local file":                         core(document(`<xi:include href="http://127.0.0.1:1/a.xml"/>`)),
		"k uses ${missing}, which is not set":       core(document(property("k", "a${missing}"))),
		"without end":                               core(document(property("k", "${k}${k}"))),
	} {
		conf, err := Load(saved.write(t))
		if err == nil {
			_, err = conf.Get("k")
		}
		assert.ErrorContains(t, err, words)
	}
}

func TestTheEnvironmentNamesTheFolder(t *testing.T) {
	named := func(value string) string { return document(property("k", value)) }
	dir := files{"a/core-site.xml": named("a"), "new/etc/hadoop/core-site.xml": named("new"), "old/conf/core-site.xml": named("old")}.write(t)
	for want, variables := range map[string][2]string{"a": {dir + "/a", dir + "/new"}, "new": {"", dir + "/new"}, "old": {"", dir + "/old"}, "": {}} {
		t.Setenv("HADOOP_CONF_DIR", variables[0])
		t.Setenv("HADOOP_HOME", variables[1])
		conf, err := Load("")
		require.NoError(t, err)
		assert.Equal(t, want, conf.values["k"])
	}
}

func TestNameServicesAreKeptApart(t *testing.T) {
	conf := confOf(`dfs.nameservices=ha, single,bare
		dfs.ha.namenodes.ha= b , a,
		dfs.namenode.rpc-address.ha.a=one:1
		dfs.namenode.rpc-address.ha.b=two
		dfs.namenode.rpc-address.single=three:3`)
	for authority, want := range map[string][]string{
		"ha": {"two:8020", "one:1"}, "single": {"three:3"}, "host": {"host:8020"}, "host:9": {"host:9"}, "[::1]": {"[::1]:8020"},
	} {
		got, err := conf.NameNodes(authority)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, authority := range []string{"bare", ":9", "host:99999", "a:1,b:2", "me@host"} {
		_, err := conf.NameNodes(authority)
		assert.ErrorContains(t, err, authority)
	}
}

const someMounts = `fs.viewfs.mounttable.t.link./data=hdfs://a/x/
	fs.viewfs.mounttable.t.link./data/v1.0/hot/=hdfs://b
	fs.viewfs.mounttable.t.homedir=/home
	fs.viewfs.mounttable.t2.link./other=hdfs://c
	fs.viewfs.mounttable.default.name.key=t`

func TestTheLongestMountWins(t *testing.T) {
	mounts, err := confOf(someMounts).Mounts("")
	require.NoError(t, err)
	for name, want := range map[string]lake.Location{
		"data": "hdfs://a/x", "data/v1.0/hotter": "hdfs://a/x/v1.0/hotter", "data/v1.0/hot/f": "hdfs://b/f", "data2": "", "other": "", "": "",
	} {
		got, _ := mounts.Resolve(name)
		assert.Equal(t, want, got, name)
	}
	assert.Equal(t, []string{"v1.0"}, mounts.Children("data"))

	for _, kind := range []string{"linkFallback", "linkMergeSlash"} {
		mounts, err = confOf("fs.viewfs.mounttable.default." + kind + "=hdfs://a/x").Mounts("")
		require.NoError(t, err)
		assert.Equal(t, Mounts{"": "hdfs://a/x/dir"}, mounts.Under("dir"))
	}
}

func TestMountsThatCannotBeFollowedAreRefused(t *testing.T) {
	for entry, words := range map[string]string{
		"linkNfly../a=hdfs://a":    "linkNfly is not supported",
		"linkMerge./a=hdfs://a":    "linkMerge is not supported",
		"linkRegex.^/a=hdfs://a":   "linkRegex is not supported",
		"linkMergeSlash=hdfs://a":  "allows no other link",
		"link./=hdfs://a":          "below the root",
		"link./data/=hdfs://a":     "mounted twice",
		"link./a=/no/scheme":       "has no scheme",
		"link./a=hdfs://${where}/": "${where}",
	} {
		_, err := confOf(someMounts + "\nfs.viewfs.mounttable.t." + entry).Mounts("t")
		assert.ErrorContains(t, err, words)
	}
}

// FuzzParse checks that a file reads the same with a byte order mark in front.
func FuzzParse(f *testing.F) {
	f.Add(document(property("k", "v"), `<xi:include href="a"><xi:fallback/></xi:include>`))
	f.Add(`<!-- c --><property name="k" value="v" final="true"/>`)
	f.Fuzz(func(t *testing.T, text string) {
		plain, err := parse([]byte(text))
		if err == nil && text[0] == '<' && !strings.Contains(text, "encoding") {
			marked, err := parse([]byte("\uFEFF" + text))
			require.NoError(t, err)
			assert.Equal(t, plain, marked)
		}
	})
}

// FuzzProperties checks that variables are all replaced, and that a subtree resolves as the whole does.
func FuzzProperties(f *testing.F) {
	f.Add(someMounts, "data", "v1.0/hot/f")
	f.Add("a=${b}${env.X:-y}\nb=${a}\ndfs.ha.namenodes.a=x\ndfs.namenode.rpc-address.a.x=h", "a", "b")
	f.Fuzz(func(t *testing.T, lines, dir, name string) {
		conf := confOf(lines)
		if value, err := conf.Get(dir); err == nil {
			assert.NotRegexp(t, variable, value)
		}
		if addresses, err := conf.NameNodes(dir); err == nil {
			assert.NotEmpty(t, addresses)
		}
		if mounts, err := conf.Mounts("t"); err == nil && fs.ValidPath(dir) && fs.ValidPath(name) {
			whole, _ := mounts.Resolve(dir + "/" + name)
			part, _ := mounts.Under(dir).Resolve(name)
			assert.Equal(t, whole, part)
		}
	})
}
