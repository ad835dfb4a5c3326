# build.sh stages the files, and sets the variables.
name: thermocline
version: ${VERSION}
arch: ${ARCH}
section: net
license: Apache-2.0
maintainer: Thermocline maintainers <maintainers@users.noreply.thermocline.example>
description: Keeps the hot part of a data lake on fast disks
depends: [systemd]
umask: 0o022
contents:
  - {src: "${STAGE}/usr/bin/thermocline", dst: /usr/bin/thermocline, expand: true}
  - {src: "${STAGE}/usr/lib/systemd/system/*", dst: /usr/lib/systemd/system/, expand: true}
  - {src: "${STAGE}/usr/lib/sysusers.d/*", dst: /usr/lib/sysusers.d/, expand: true}
  - {src: "${STAGE}/usr/share/thermocline", dst: /usr/share/thermocline, type: tree, expand: true}
  - {src: "${STAGE}/usr/share/doc/thermocline", dst: /usr/share/doc/thermocline, type: tree, expand: true}
  - {src: "${STAGE}/usr/share/bash-completion/completions/*", dst: /usr/share/bash-completion/completions/, expand: true}
  - {src: "${STAGE}/usr/share/fish/vendor_completions.d/*", dst: /usr/share/fish/vendor_completions.d/, expand: true}
  - {src: "${STAGE}/usr/share/zsh/site-functions/*", dst: /usr/share/zsh/site-functions/, packager: rpm, expand: true}
  - {src: "${STAGE}/usr/share/zsh/site-functions/*", dst: /usr/share/zsh/vendor-completions/, packager: deb, expand: true}
  - {dst: /etc/thermocline, type: dir}
  - {src: "${STAGE}/etc/thermocline/*", dst: /etc/thermocline/, type: config|noreplace, expand: true}
scripts:
  postinstall: deployments/packages/scripts/postinstall.sh
  preremove: deployments/packages/scripts/preremove.sh
rpm:
  buildhost: localhost
