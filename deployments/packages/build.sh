#!/usr/bin/env bash
# Writes a .tar.gz, a .deb, an .rpm and a container image for each architecture. "make package" runs it.
#
#   build.sh FOLDER VERSION ARCH...
set -euo pipefail
umask 022
mkdir -p "$1"
dist=$(realpath "$1") version=${2#v}
shift 2
cd "$(dirname "$0")/../.."
if [[ ! $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "VERSION is \"$version\"; want one such as 1.2.3 or 1.2.3-rc.1" >&2
  exit 2
fi

export CGO_ENABLED=0
time=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/stage

# build ARCH FILE
build() {
  # shellcheck disable=SC2086 # It may hold several flags.
  GOOS=linux GOARCH=$1 go build ${BUILDFLAGS-} -o "$2" \
    -ldflags "-s -w -X $(go list -m)/services/internal/commands.version=$version" ./cmd/thermocline
}

# put MODE FOLDER FILE...
put() { install -D -m "$1" -t "$stage/$2" "${@:3}"; }

# completion SHELL FILE
completion() {
  mkdir -p "$(dirname "$stage/$2")"
  "$work/native" completion "$1" >"$stage/$2"
}

go build -C deployments/tools -buildvcs=false -ldflags '-s -w' -o "$work/pack" ./pack
native=$(go env GOHOSTARCH)
build "$native" "$work/native"

put 644 etc/thermocline deployments/packages/config/*.yaml
put 600 etc/thermocline deployments/packages/config/environment
put 644 usr/lib/systemd/system deployments/systemd/*.service
install -D -m 644 deployments/systemd/sysusers.conf "$stage/usr/lib/sysusers.d/thermocline.conf"
put 644 usr/share/thermocline deployments/helm/thermocline/monitoring/*
put 644 usr/share/doc/thermocline README.md LICENSE
put 644 usr/share/doc/thermocline/docs docs/*.md
completion bash usr/share/bash-completion/completions/thermocline
completion zsh usr/share/zsh/site-functions/_thermocline
completion fish usr/share/fish/vendor_completions.d/thermocline.fish

for arch; do
  if [[ $arch == "$native" ]]; then cp "$work/native" "$work/thermocline"; else build "$arch" "$work/thermocline"; fi
  put 755 usr/bin "$work/thermocline"
  name=thermocline_${version}_linux_$arch
  tar --create --gzip --file "$dist/$name.tar.gz" --directory "$stage" --transform "s,^,$name/," \
    --sort name --owner 0 --group 0 --numeric-owner --mtime "@$time" etc usr
  "$work/pack" -version "$version" -arch "$arch" -stage "$stage" -dist "$dist" -time "$time"
done

cd "$dist"
sha256sum "thermocline_${version}"_linux_* | tee SHA256SUMS
