// Command pack writes the .deb, the .rpm and the container image of one architecture.
// packages/build.sh runs it in the repository's root.
package main

import (
	"errors"
	"flag"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/rpm"
)

// release is one architecture's build.
type release struct {
	version, arch string
	// stage holds the files to install, and dist receives the packages.
	stage, dist string
	time        time.Time
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the version, without a v")
	flag.StringVar(&r.arch, "arch", "", "the architecture, as Go names it")
	flag.StringVar(&r.stage, "stage", "", "the folder of the files to install")
	flag.StringVar(&r.dist, "dist", "", "the folder to write to")
	seconds := flag.Int64("time", 0, "the time of every file, in Unix seconds")
	flag.Parse()
	r.time = time.Unix(*seconds, 0).UTC()
	if err := errors.Join(r.writePackage("deb", deb.Default), r.writePackage("rpm", rpm.DefaultRPM), r.writeImage()); err != nil {
		log.Fatal(err)
	}
}

func (r release) path(extension string) string {
	return filepath.Join(r.dist, "thermocline_"+r.version+"_linux_"+r.arch+"."+extension)
}

func (r release) writePackage(format string, packager nfpm.Packager) error {
	variables := map[string]string{"VERSION": r.version, "ARCH": r.arch, "STAGE": r.stage}
	config, err := nfpm.ParseFileWithEnvMapping("deployments/packages/nfpm.yaml", func(name string) string { return variables[name] })
	if err != nil {
		return err
	}
	info, err := config.Get(format)
	if err != nil {
		return err
	}
	info.MTime = r.time
	file, err := os.Create(r.path(format))
	if err != nil {
		return err
	}
	return errors.Join(packager.Package(nfpm.WithDefaults(info), file), file.Close())
}
