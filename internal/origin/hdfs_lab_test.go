//go:build e2e

package origin_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

const block = origintest.HDFSBlockSize

func noise(seed byte, length int) []byte {
	content := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// assertHolds reads a file whole, and in ranges that are out of step with blocks, packets and checksums.
func assertHolds(t *testing.T, o origin.Origin, key string, content []byte) {
	t.Helper()
	object := stat(t, o, key)
	size := int64(len(content))
	require.Equal(t, size, object.Size)
	for _, span := range [][2]int64{{0, size}, {1, 1}, {size - 3, 3}, {size / 3, size / 2}, {block - 7, 700}, {2*block + 17, 100}} {
		if from, to := span[0], span[0]+span[1]; to <= size {
			got, err := read(t, o, object, from, to-from)
			require.NoError(t, err)
			require.True(t, got == string(content[from:to]), "bytes %d to %d of %s are wrong", from, to, key)
		}
	}
}

func TestHDFSConforms(t *testing.T) {
	conform(t, func(t testing.TB) origintest.Storage { return origintest.NewHDFSFolder(t).Storage(t) })
}

func TestViewFSConforms(t *testing.T) {
	conform(t, func(t testing.TB) origintest.Storage {
		f := origintest.NewHDFSFolder(t)
		// The mounts cut through the suite's keys, and one is a file.
		stored := map[string]string{"a/c/d": "inner/d", "a/c/e": "inner/e", "a/b": "outer/b", "a/f": "outer/f", "z": "file"}
		place := func(key string) string {
			if name, ok := stored[key]; ok {
				return name
			}
			return "rest/lake/" + key
		}
		properties := []string{"fs.viewfs.mounttable.t.linkFallback=" + f.URL() + "/rest"}
		for point, target := range map[string]string{"a": "outer", "a/c": "inner", "t/deep": "unused", "z": "file"} {
			properties = append(properties, fmt.Sprintf("fs.viewfs.mounttable.t.link./lake/%s=%s/%s", point, f.URL(), target))
		}
		s := f.Storage(t)
		return origintest.Storage{
			Origin: openHDFS(t, "viewfs://t/lake", properties...),
			Put:    func(key string, content []byte) { s.Put(place(key), content) },
			Delete: func(key string) { s.Delete(place(key)) },
		}
	})
}

func TestHDFSReadsManyBlocksForManyCallers(t *testing.T) {
	s := origintest.NewHDFSFolder(t).Storage(t)
	content := noise(1, 22*block+123)
	s.Put("f", content)
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() { assertHolds(t, s, "f", content) })
	}
	readers.Wait()
}

func TestHDFSListsAFolderOfManyBatches(t *testing.T) {
	f := origintest.NewHDFSFolder(t)
	var keys []string
	for i := range 1100 {
		keys = append(keys, fmt.Sprintf("%04d", i))
		require.NoError(t, f.Client.CreateEmptyFile(f.Path+"/"+keys[i]))
	}
	require.NoError(t, f.Client.Mkdir(f.Path+"/empty", 0o755))
	assert.Equal(t, keys, listAll(t, f.Storage(t), origin.Query{Delimiter: "/"}, true))
}

func TestHDFSStreamNeverMixesVersions(t *testing.T) {
	old, fresh := noise(1, 3*block), noise(2, 3*block)
	for name, change := range map[string]func(*testing.T, origintest.HDFSFolder){
		"replaced": func(t *testing.T, f origintest.HDFSFolder) { f.Put(t, "f", fresh) },
		"renamed": func(t *testing.T, f origintest.HDFSFolder) {
			require.NoError(t, f.Client.Rename(f.Path+"/f", f.Path+"/g"))
		},
		"truncated and filled again": func(t *testing.T, f origintest.HDFSFolder) {
			done, err := f.Client.Truncate(f.Path+"/f", block)
			require.True(t, done, err)
			file, err := f.Client.Append(f.Path + "/f")
			require.NoError(t, err)
			origintest.FinishHDFSFile(t, file, fresh[block:])
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := origintest.NewHDFSFolder(t)
			s := f.Storage(t)
			s.Put("f", old)
			object := stat(t, s, "f")
			body, err := s.Read(t.Context(), object, 0, object.Size)
			require.NoError(t, err)
			change(t, f)
			got, err := io.ReadAll(body)
			assert.ErrorIs(t, err, origin.ErrChanged)
			assert.True(t, bytes.HasPrefix(old, got))
			require.NoError(t, body.Close())
			_, err = read(t, s, object, 0, 1)
			assert.ErrorIs(t, err, origin.ErrChanged)
		})
	}
}

func TestHDFSStreamEndsWithItsContext(t *testing.T) {
	s := origintest.NewHDFSFolder(t).Storage(t)
	s.Put("f", noise(1, 3*block))
	ctx, cancel := context.WithCancel(t.Context())
	body, err := s.Read(ctx, stat(t, s, "f"), 0, 3*block)
	require.NoError(t, err)
	cancel()
	_, err = io.ReadAll(body)
	assert.ErrorIs(t, err, context.Canceled)
	require.NoError(t, body.Close())
}

func TestHDFSShowsAnOpenFileAsTheNameNodeKnowsIt(t *testing.T) {
	f := origintest.NewHDFSFolder(t)
	s, content := f.Storage(t), noise(1, block+2000)
	s.Put("f", content[:block+1000])
	before := stat(t, s, "f")
	file, err := f.Client.Append(f.Path + "/f")
	require.NoError(t, err)
	_, err = file.Write(content[block+1000:])
	require.NoError(t, err)
	require.NoError(t, file.Flush())
	assertHolds(t, s, "f", content[:stat(t, s, "f").Size])

	origintest.FinishHDFSFile(t, file, nil)
	assertHolds(t, s, "f", content)
	assert.NotEqual(t, before.Version, stat(t, s, "f").Version)
}

func TestHDFSRootThatIsMissingIsAFault(t *testing.T) {
	o := openHDFS(t, origintest.NewHDFSFolder(t).URL()+"/misspelt")
	_, err := o.Stat(t.Context(), "f")
	assert.ErrorContains(t, err, "has no folder")
	assert.NotErrorIs(t, err, origin.ErrNotFound)
	_, err = o.List(t.Context(), origin.Query{})
	assert.ErrorContains(t, err, "has no folder")
}

func TestHDFSGetsPastANameNodeThatHangs(t *testing.T) {
	f := origintest.NewHDFSFolder(t)
	f.Put(t, "f", []byte("content"))
	service := []string{"dfs.ha.namenodes.ns=a,b", "dfs.namenode.rpc-address.ns.a=" + serveTCP(t, neverAnswer), "dfs.namenode.rpc-address.ns.b=" + f.NameNode}
	stat(t, openHDFS(t, "hdfs://ns"+f.Path, append(service, "ipc.client.rpc-timeout.ms=1000")...), "f")

	o := openHDFS(t, "hdfs://ns"+f.Path, append(service, "ipc.client.rpc-timeout.ms=86400000")...)
	impatient, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	_, err := o.Stat(impatient, "f")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	stat(t, o, "f")
}

// relay passes a connection on to a server, and lets reply carry what comes back.
func relay(client net.Conn, address string, reply func(server io.Reader)) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	reply(server)
}

// detourDataNode returns a NameNode's address at which each block seems to have two replicas, both
// at the detour. The library hides a break only if it has another replica to go on with.
func detourDataNode(t *testing.T, nameNode, detour string, dataNode *atomic.Value) string {
	port, err := net.ResolveTCPAddr("tcp", detour)
	require.NoError(t, err)
	// In a DataNode's record, its host, a UUID and its port follow each other.
	marker, uuidLength := []byte("127.0.0.1\x1a\x24"), 36
	return serveTCP(t, func(client net.Conn) {
		relay(client, nameNode, func(server io.Reader) {
			for header := make([]byte, 4); ; {
				if _, err := io.ReadFull(server, header); err != nil {
					return
				}
				message, _ := io.ReadAll(io.LimitReader(server, int64(binary.BigEndian.Uint32(header))))
				for _, after, found := bytes.Cut(message, marker); found; _, after, found = bytes.Cut(after, marker) {
					field := after[uuidLength+1:]
					actual, length := binary.Uvarint(field)
					dataNode.Store(fmt.Sprint("127.0.0.1:", actual))
					assert.Equal(t, length, binary.PutUvarint(field, uint64(port.Port)))
				}
				if bytes.Contains(message, marker) {
					// The reply follows its header. It holds the file's blocks, and each its replicas.
					_, headerLength := protowire.ConsumeBytes(message)
					reply, _ := protowire.ConsumeBytes(message[headerLength:])
					message = protowire.AppendBytes(message[:headerLength], doubled(reply, 1, 2, 3))
				}
				_, _ = client.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
			}
		})
	})
}

// doubled repeats the field at the end of a path through a protocol buffer.
func doubled(message []byte, path ...protowire.Number) (result []byte) {
	for len(message) > 0 {
		number, _, length := protowire.ConsumeField(message)
		field := message[:length:length]
		switch message = message[length:]; {
		case number != path[0]:
		case len(path) == 1:
			field = append(field, field...)
		default:
			inner, _ := protowire.ConsumeBytes(field[protowire.SizeTag(number):])
			field = protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), doubled(inner, path[1:]...))
		}
		result = append(result, field...)
	}
	return result
}

func TestHDFSDropsUncheckedBytesOfABrokenPacket(t *testing.T) {
	f, content := origintest.NewHDFSFolder(t), noise(1, 200_000)
	f.Put(t, "f", content)
	var dataNode atomic.Value
	var connections atomic.Int32
	detour := serveTCP(t, func(client net.Conn) {
		relay(client, dataNode.Load().(string), func(server io.Reader) {
			if connections.Add(1) > 1 {
				_, _ = io.Copy(client, server)
				return
			}
			_, _ = io.CopyN(client, server, 10_000)
			_, _ = client.Write([]byte("wrong bytes, and then the end"))
		})
	})
	assertHolds(t, openHDFS(t, "hdfs://"+detourDataNode(t, f.NameNode, detour, &dataNode)+f.Path), "f", content)
	assert.Positive(t, connections.Load())
}

func TestHDFSGivesUpOnADataNodeThatHangs(t *testing.T) {
	f := origintest.NewHDFSFolder(t)
	f.Put(t, "f", []byte("content"))
	nameNode := detourDataNode(t, f.NameNode, serveTCP(t, neverAnswer), new(atomic.Value))
	o := openHDFS(t, "hdfs://"+nameNode+f.Path, "dfs.client.socket-timeout=100")
	_, err := read(t, o, stat(t, o, "f"), 0, 1)
	assert.ErrorContains(t, err, "timeout")
	assert.NotErrorIs(t, err, origin.ErrChanged)
}
