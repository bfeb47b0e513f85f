# Turns a pushed tag vX.Y.Z into a GitHub release. It publishes to no registry.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: |
          if [[ $GITHUB_REF_NAME != "v$(<VERSION)" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but VERSION says $(<VERSION)"
            exit 1
          fi
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make check-generated
      - run: make dist PLATFORMS=all
        env:
          # Not the default, because the tests could then share nothing in Go's build cache with the plugin.
          GOFLAGS: -trimpath
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  # A job of its own, so that no build tool sees a token that can write.
  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      # Go finds the versions of a module in a subfolder by such tags. Pushing one again changes nothing.
      - name: Tag the Go module
        run: git push origin "HEAD:refs/tags/sdk/$GITHUB_REF_NAME"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes)
          [[ $GITHUB_REF_NAME != *-* ]] || flags+=(--prerelease)
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/*
