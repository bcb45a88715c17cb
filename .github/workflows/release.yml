# Publishes a tarball and a Debian package for each tag such as v0.2.0.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-latest
    # The oldest Debian that the packages are to run on.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: ops/package /tmp/packages
      - name: Install the package, and check that the tag names its version
        run: |
          apt-get install -y /tmp/packages/weir_*.deb
          test "$(weir --version)" = "weir ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: /tmp/packages

  publish:
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum weir* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --notes "See CHANGELOG.md." weir* SHA256SUMS
