# The .deb and .rpm packages. dist.sh sets the variables, and runs deploy/install.sh to fill ROOT.
name: devicehealth
version: ${VERSION}
arch: ${ARCH}
section: admin
maintainer: Device Health maintainers
homepage: https://github.com/devicehealthreceiver/devicehealthreceiver
description: |
  Health monitor for GPUs and their workloads
  An OpenTelemetry Collector with the Device Health receiver, its systemd
  service, and the command-line tool devicehealth.
contents:
  - {src: "${ROOT}/usr", dst: /usr, type: tree, expand: true}
  - {dst: /etc/devicehealth, type: dir}
  - {src: "${ROOT}/etc/devicehealth/*", dst: /etc/devicehealth/, type: config|noreplace, expand: true}
scripts:
  postinstall: scripts/packaging/postinstall.sh
  preremove: scripts/packaging/preremove.sh
  postremove: scripts/packaging/postremove.sh
overrides:
  deb:
    depends: ["libc6 (>= ${GLIBC})"]
    scripts:
      preinstall: scripts/packaging/preinstall.sh
  rpm:
    depends: ["glibc >= ${GLIBC}"]
