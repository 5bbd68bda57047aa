# VERSION=v0.1.0 goreleaser release --snapshot --clean
version: 2
project_name: firn

env:
  # The builder's own settings must not add flags.
  - GOFLAGS=-buildvcs=false

before:
  hooks:
    - dev/release/prepare
    # The library must compile for 32 bits too.
    - '{{ if isEnvSet "ONLY_LINUX_AMD64" }}true{{ else }}env GOARCH=386 go build ./...{{ end }}'

snapshot:
  version_template: '{{ trimprefix (envOrDefault "VERSION" (printf "%s-snapshot" .Tag)) "v" }}'

builds:
  - &build
    id: linux-amd64
    targets: [linux_amd64_v1]
    main: ./cmd/firn
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    mod_timestamp: "1767225600" # the time that the archives give every file
    ldflags: ["-s -w -X github.com/firnid/firn/internal/version.release=v{{ .Version }}"]
  - <<: *build
    id: others
    targets: [linux_arm64_v8.0, darwin_amd64_v1, darwin_arm64_v8.0, windows_amd64_v1, windows_arm64_v8.0]
    skip: '{{ isEnvSet "ONLY_LINUX_AMD64" }}'

archives:
  - name_template: &name "firn_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    format_overrides:
      - goos: windows
        formats: [zip]
    # One fixed time makes the same source give the same bytes.
    builds_info: {owner: root, group: root, mode: 0755, mtime: &time "2026-01-01T00:00:00Z"}
    files:
      - src: .release/archive
        dst: .
        info: {owner: root, group: root, mode: 0644, mtime: *time}

nfpms:
  - file_name_template: *name
    formats: [deb, rpm]
    description: Unique, time-ordered 64-bit IDs, as a command and a service
    maintainer: '{{ envOrDefault "MAINTAINER" "Firn" }}'
    mtime: *time
    contents:
      - {src: .release/firn.service, dst: /usr/lib/systemd/system/firn.service}
      - {src: deploy/systemd/firn.env, dst: /etc/firn/firn.env, type: config|noreplace, file_info: {mode: 0600}}
      - {src: .release/archive/completions/firn.bash, dst: /usr/share/bash-completion/completions/firn}
      - {src: .release/archive/completions/firn.fish, dst: /usr/share/fish/vendor_completions.d/firn.fish}
      - {src: .release/archive/completions/_firn, dst: /usr/share/zsh/vendor-completions/_firn, packager: deb}
      - {src: .release/archive/completions/_firn, dst: /usr/share/zsh/site-functions/_firn, packager: rpm}
      - {src: .release/archive/THIRD-PARTY-NOTICES.txt, dst: /usr/share/doc/firn/THIRD-PARTY-NOTICES.txt}

checksum:
  name_template: SHA256SUMS

changelog:
  disable: true
release:
  disable: true
