package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// writeImage makes what deployments/container/Containerfile makes, as an OCI archive.
func (r release) writeImage() error {
	layer, err := r.layer()
	if err != nil {
		return err
	}
	platform := v1.Platform{OS: "linux", Architecture: r.arch}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: v1.Time{Time: r.time}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532:65532", Entrypoint: []string{"/usr/bin/thermocline"}, Env: []string{"PATH=/usr/bin"},
			Labels: map[string]string{"org.opencontainers.image.version": r.version},
		},
	})
	if err != nil {
		return err
	}
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "thermocline-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	index, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	name := map[string]string{"org.opencontainers.image.ref.name": "thermocline:" + r.version}
	if err := index.AppendImage(image, layout.WithPlatform(platform), layout.WithAnnotations(name)); err != nil {
		return err
	}
	file, err := os.Create(r.path("oci.tar"))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(file)
	return errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close(), file.Close())
}

func (r release) layer() (v1.Layer, error) {
	type entry struct {
		mode    int64
		content []byte
	}
	program, programErr := os.ReadFile(filepath.Join(r.stage, "usr/bin/thermocline"))
	users, usersErr := os.ReadFile("deployments/container/passwd")
	if err := errors.Join(programErr, usersErr); err != nil {
		return nil, err
	}
	entries := map[string]entry{
		"etc/": {mode: 0o755}, "etc/ssl/": {mode: 0o755}, "etc/ssl/certs/": {mode: 0o755},
		"tmp/": {mode: 0o1777}, "usr/": {mode: 0o755}, "usr/bin/": {mode: 0o755},
		"etc/passwd":                        {0o644, users},
		"etc/ssl/certs/ca-certificates.crt": {0o644, authorities()},
		"usr/bin/thermocline":               {0o755, program},
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		header := &tar.Header{Name: name, Mode: entries[name].mode, Size: int64(len(entries[name].content)), ModTime: r.time}
		if strings.HasSuffix(name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(entries[name].content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

// authorities are Mozilla's, not the build machine's, which may trust private ones.
func authorities() (file []byte) {
	for root := range bundle.Roots() {
		// PEM cannot say that a root is trusted only in part.
		if root.Constraint == nil {
			file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return file
}
