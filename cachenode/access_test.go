package cachenode_test

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func TestTheSDKSignsAndPresignsEveryKey(t *testing.T) {
	s := newSpy(t)
	s.PutKeys(origintest.AwkwardKeys...)
	config := admitAll(t, s)
	config.Keys = parseKeys(t)
	n := start(t, config)
	client, bucket := origintest.Client(t, n.url, admin), new("lake")
	elsewhere := func(options *s3.Options) { options.Region = "eu-north-1" }
	for _, key := range origintest.AwkwardKeys {
		listing, err := client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: bucket, Prefix: &key}, elsewhere)
		require.NoError(t, err, key)
		assert.Equal(t, key, *listing.Contents[0].Key)
		_, err = client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: bucket, Key: &key})
		require.NoError(t, err, key)

		presigned, err := s3.NewPresignClient(client).PresignGetObject(t.Context(), &s3.GetObjectInput{Bucket: bucket, Key: &key})
		require.NoError(t, err)
		requireBytes(t, []byte(key), n.send(newRequest(t, http.MethodGet, presigned.URL)))
		requireRefusal(t, 403, "SignatureDoesNotMatch", n.send(newRequest(t, http.MethodDelete, presigned.URL)))
		requireRefusal(t, 403, "SignatureDoesNotMatch", n.send(newRequest(t, http.MethodGet, strings.Replace(presigned.URL, "?", "x?", 1))))
	}
}

func TestAHitNeedsAGoodSignature(t *testing.T) {
	s, n := startKeyed(t)
	s.put("sales/f", []byte("rows"))
	const target = "/lake/sales/f"
	requireBytes(t, []byte("rows"), n.as(reader, http.MethodGet, target, "X-Amz-Meta-Note", "two  spaces"))
	at := func(offset time.Duration) *http.Request {
		return signAt(t, newRequest(t, http.MethodGet, n.url+target, "Range", "bytes=0-"), reader, unsigned, time.Now().Add(offset))
	}
	with := func(name, value string) reply {
		request := at(0)
		request.Header.Set(name, value)
		return n.send(request)
	}
	assert.Equal(t, "hit", n.send(at(-10*time.Minute)).cache())
	requireRefusal(t, 403, "AccessDenied", n.do(http.MethodGet, target))
	requireRefusal(t, 403, "AccessDenied", n.do(http.MethodGet, "/no-such-bucket/f"))
	requireRefusal(t, 403, "InvalidAccessKeyId", n.as(origintest.AnyKeys, http.MethodGet, target))
	requireRefusal(t, 403, "SignatureDoesNotMatch", n.as(origintest.Keys{ID: reader.ID, Secret: etl.Secret}, http.MethodGet, target))
	requireRefusal(t, 403, "RequestTimeTooSkewed", n.send(at(-20*time.Minute)))
	requireRefusal(t, 403, "RequestTimeTooSkewed", n.send(at(20*time.Minute)))
	requireRefusal(t, 403, "SignatureDoesNotMatch", with("Range", "bytes=1-"))
	requireRefusal(t, 403, "AccessDenied", with("X-Amz-Copy-Source", "lake/other"))
	requireRefusal(t, 400, "InvalidRequest", with("Authorization", "AWS reader:signature"))
	assert.Equal(t, 8, n.metric("denied_total"))
}

func TestAKeyStaysWithinItsGrants(t *testing.T) {
	s, n := startKeyed(t)
	for _, key := range []string{"sales/f", "sales2/f", "out/f"} {
		s.put(key, []byte(key))
		requireBytes(t, []byte(key), n.as(admin, http.MethodGet, "/lake/"+key))
	}
	const source = "X-Amz-Copy-Source"
	for _, test := range []struct {
		keys    origintest.Keys
		status  int
		request []string
	}{
		{reader, 200, []string{"GET", "/lake/sales/f"}},
		{reader, 404, []string{"HEAD", "/lake/sales"}},
		{reader, 200, []string{"HEAD", "/lake"}},
		{reader, 200, []string{"GET", "/lake?prefix=sales%2F"}},
		{reader, 403, []string{"GET", "/lake?prefix=sales"}},
		{reader, 403, []string{"GET", "/lake"}},
		{reader, 403, []string{"GET", "/lake/sales2/f"}},
		{reader, 403, []string{"HEAD", "/lake/sales2/f"}},
		{reader, 403, []string{"GET", "/lake/sales2/f?versionId=1"}},
		{reader, 400, []string{"GET", "/lake/sales/../sales2/f"}},
		{reader, 400, []string{"GET", "/lake?prefix=sales%2F..%2F"}},
		{reader, 403, []string{"GET", "/other/sales/f"}},
		{reader, 403, []string{"PUT", "/lake/sales/f"}},
		{reader, 403, []string{"DELETE", "/lake/sales/f"}},
		{reader, 403, []string{"GET", "/lake?uploads&prefix=sales%2F"}},
		{etl, 403, []string{"GET", "/lake/out/f"}},
		{etl, 403, []string{"POST", "/lake/sales/f?uploads"}},
		{etl, 403, []string{"PUT", "/lake/out/f", source, "lake/sales2/f"}},
		{etl, 403, []string{"PUT", "/lake/out/f?x-amz-copy-source=lake%2Fsales2%2Ff"}},
		{etl, 400, []string{"PUT", "/lake/out/f", source, "lake/sales/../sales2/f"}},
	} {
		assert.Equal(t, test.status, n.as(test.keys, test.request[0], test.request[1], test.request[2:]...).status, test.request)
	}
	requireRefusal(t, 403, "AccessDenied", n.write(etl, http.MethodPost, "/lake?delete",
		"<Delete><Object><Key>out/f</Key></Object><Object><Key>sales/f</Key></Object></Delete>"))
	require.Empty(t, s.writes())

	requireBytes(t, nil, n.as(etl, http.MethodPut, "/lake/out/f", source, "/lake/sales/a%20b+c?versionId=7"))
	assert.Equal(t, "store/root/sales/a%20b%2Bc?versionId=7", s.writes()[0].Header.Get(source))
}

func TestOnlyGrantedBucketsAreListed(t *testing.T) {
	config := admitAll(t, newSpy(t))
	config.Origins["private"], config.Keys = newSpy(t), parseKeys(t)
	n := start(t, config)
	assert.Contains(t, string(n.as(admin, http.MethodGet, "/").body), "private")
	assert.NotContains(t, string(n.as(reader, http.MethodGet, "/").body), "private")
}

func TestTheAccessLogTellsWhoReadWhatAndNoSecret(t *testing.T) {
	s := newStore(t)
	s.put("sales/f", []byte("rows"))
	var log bytes.Buffer
	config := s.config(t)
	config.Keys, config.AccessLog = parseKeys(t), &log
	n := start(t, config)
	n.as(reader, http.MethodGet, "/lake/sales/f", "Range", "bytes=1-")
	n.as(reader, http.MethodGet, "/lake/sales/f?versionId=hidden", encryption+"-Customer-Key", "hidden")
	n.do(http.MethodGet, "/lake/sales/f?X-Amz-Signature=hidden")
	n.stop()

	assert.NotContains(t, log.String(), "hidden")
	type record struct {
		Client, Method, Bucket, Key, Parameters, Range, Cache string
		Status                                                int
		Complete                                              bool
	}
	var records []record
	for line := range bytes.Lines(log.Bytes()) {
		var parsed record
		require.NoError(t, json.Unmarshal(line, &parsed))
		records = append(records, parsed)
	}
	assert.ElementsMatch(t, []record{
		{"reader", "GET", "lake", "sales/f", "", "bytes=1-", "miss", 206, true},
		{"reader", "GET", "lake", "sales/f", "versionId", "", "bypass", 200, true},
		{"", "GET", "lake", "sales/f", "", "", "", 403, true},
	}, records)
}

// testTLS has a certificate for 127.0.0.1, and trusts it.
func testTLS() *tls.Config {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return &tls.Config{Certificates: server.TLS.Certificates, RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
}

func secureClient(t *testing.T, n *node, keys origintest.Keys) *s3.Client {
	return s3.New(origintest.Client(t, strings.Replace(n.url, "http", "https", 1), keys).Options(), func(options *s3.Options) {
		options.HTTPClient = &http.Client{Transport: &http.Transport{TLSClientConfig: testTLS(), DisableKeepAlives: true}}
	})
}

func TestARingWithKeysAndTLS(t *testing.T) {
	s := newStore(t)
	s.put("sales/f", []byte("rows"))
	c := newCluster(t, 2, func() nodeConfig {
		config := s.config(t)
		config.Keys, config.TLS, config.PeerSecret = parseKeys(t), testTLS(), []byte("sixteen bytes or more")
		return config
	})
	for _, n := range c.nodes {
		got, err := secureClient(t, n, reader).GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("lake"), Key: new("sales/f")})
		require.NoError(t, err)
		content, err := io.ReadAll(got.Body)
		require.NoError(t, err)
		assert.Equal(t, "rows", string(content))
	}
	assert.Len(t, s.seen(http.MethodGet), 1)

	// Over TLS the SDK sends each checksum in a trailer.
	for _, algorithm := range []types.ChecksumAlgorithm{"CRC32", "CRC32C", "CRC64NVME", "SHA1", "SHA256"} {
		_, err := secureClient(t, c.nodes[0], etl).PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: new("lake"), Key: new("out/f"), Body: strings.NewReader("rows"), ChecksumAlgorithm: algorithm,
		})
		require.NoError(t, err, algorithm)
		assert.Contains(t, string(s.get("out/f")), "4\r\nrows\r\n0\r\nx-amz-checksum-"+strings.ToLower(string(algorithm))+":")
	}
}

func TestTheDeepestRuleOverrulesTags(t *testing.T) {
	s := newSpy(t)
	s.PutKeys("hot/f", "hot/pii/f", "hot/pii/open/f", "hot/pii2/f", "dims/f", "both/f", "cold/f")
	at := func(folders ...string) (locations []lake.Location) {
		for _, folder := range folders {
			locations = append(locations, s.Root().Join(folder))
		}
		return locations
	}
	tags := newController(at("hot", "dims")...)
	config := admitTagged(t, s, tags)
	config.AdmitAlways, config.AdmitNever = at("dims", "hot/pii/open", "both"), at("hot/pii", "both")
	n := start(t, config)
	assert.EqualValues(t, 4, n.load(s.Root()).Files)
	for key, want := range map[string]string{
		"hot/f": "hit", "hot/pii/f": "bypass", "hot/pii/open/f": "hit", "hot/pii2/f": "hit", "dims/f": "hit", "both/f": "bypass", "cold/f": "bypass",
	} {
		n.expect(key, []byte(key), want)
	}
	assert.True(t, tags.lastReport().AdmitsAll, "it holds untagged locations, and so needs every eviction")

	tags.tag(at("hot")...)
	n.load(s.Root().Join("hot"))
	n.expect("dims/f", []byte("dims/f"), "hit")

	n.stop()
	config.Controller = nil
	n = start(t, config)
	n.expect("dims/f", []byte("dims/f"), "hit")
	n.expect("hot/f", []byte("hot/f"), "bypass")
}
