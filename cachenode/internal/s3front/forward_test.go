package s3front

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzParseCopySource(f *testing.F) {
	for _, text := range []string{"/lake/a%20b+c", "lake%2Ff?versionId=a%2B1", "lake/f?acl", "lake/%zz", "//f", "lake/a%3Fb"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if source, err := parseCopySource(text); err == nil {
			again, err := parseCopySource(source.String())
			require.NoError(t, err)
			require.Equal(t, source, again, "the store reads what was authorised")
		}
	})
}

func FuzzParseDeletes(f *testing.F) {
	f.Add(`<Delete xmlns="x"><Quiet>true</Quiet><Object><Key>a&amp;&#13; b</Key><VersionId>1</VersionId></Object></Delete>`)
	f.Add(`<Delete><Object><Key>a</Key><Key>b</Key></Object></Delete>`)
	f.Add(`<Delete><Object><Key>a</Key><If>b</If></Object></Delete>`)
	f.Fuzz(func(t *testing.T, body string) {
		document, err := parseDeletes([]byte(body))
		if err != nil {
			return
		}
		written, err := xml.Marshal(document)
		require.NoError(t, err)
		again, err := parseDeletes(written)
		require.NoError(t, err)
		require.Equal(t, document.Objects, again.Objects, "the store deletes what was authorised")
		require.Equal(t, document.Quiet, again.Quiet)
	})
}

func TestAStoresNamesBecomeTheClients(t *testing.T) {
	for _, test := range []struct {
		urlEncoded   bool
		stored, want string
	}{
		{false, `<R xmlns="x"><Bucket>store</Bucket><KeyMarker/><U><Key>a b/a b/&#34;</Key><Id>a b/</Id></U></R>`,
			`<R xmlns="x"><Bucket>lake</Bucket><KeyMarker/><U><Key>a b/&quot;</Key><Id>a b/</Id></U></R>`},
		{true, `<R><Prefix>a+b%2F</Prefix><Key>a%20b/c%2B</Key></R>`, `<R><Prefix></Prefix><Key>c%2B</Key></R>`},
	} {
		got, err := names{bucket: "lake", prefix: "a b/", urlEncoded: test.urlEncoded}.apply([]byte(test.stored))
		require.NoError(t, err)
		assert.Equal(t, test.want, string(got))
	}
}

func FuzzRenaming(f *testing.F) {
	for _, document := range []string{"", "<Key>p/a</Key>", "<Key>a<Key>p/<![CDATA[<]]></Key>b</Key>", "<Key><!-- -->p/</Key>", "<Bucket/>", "<a"} {
		f.Add([]byte(document))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		n := names{bucket: "lake", key: "<", prefix: "p/"}
		if renamed, err := n.apply(document); err == nil {
			_, err = n.apply(renamed)
			require.NoError(t, err, "a document stays well-formed")
		}
	})
}
