# Read by scripts/package, in the folder where it has laid out the tarball.
name: tagma
version: ${VERSION}
arch: ${ARCH}
section: database
maintainer: The Tagma project
description: |-
  Byzantine-fault-tolerant ledger node and client
  A ledger that several organisations run together without trusting one another.
depends:
  - libc6 (>= ${GLIBC})
  - systemd | systemd-sysusers
contents:
  - {src: bin/tagma, dst: /usr/bin/tagma}
  - {src: lib/systemd/system/tagma.service, dst: /lib/systemd/system/tagma.service}
  - {src: lib/sysusers.d/tagma.conf, dst: /usr/lib/sysusers.d/tagma.conf}
  - {src: share/bash-completion/completions/tagma, dst: /usr/share/bash-completion/completions/tagma}
  - {src: share/zsh/site-functions/_tagma, dst: /usr/share/zsh/vendor-completions/_tagma}
  - {src: share/fish/vendor_completions.d/tagma.fish, dst: /usr/share/fish/vendor_completions.d/tagma.fish}
  - {src: share/doc/tagma, dst: /usr/share/doc/tagma, type: tree}
scripts:
  postinstall: postinstall.sh
  preremove: preremove.sh
