# Runs .ci/run, which needs no AWS account and no secret. This file has been linted, and has never run.
name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    # With empty caches, most of the time goes into compiling Pulumi and its Kubernetes provider.
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Make room for Go's caches
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: actions/setup-node@6044e13b5dc448c55e2357c09f80417699197238 # v6.2.0
        with:
          node-version: 20
      - id: python
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      # Each tool's folder is named after its version, so an older cache is still of use. Virtual environments hold
      # the path of their Python.
      - name: Cache the pinned tools
        uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ~/.cache/eksready
          key: tools-${{ steps.python.outputs.python-version }}-${{ hashFiles('tests/tools/**', 'packaging/**') }}
          restore-keys: tools-${{ steps.python.outputs.python-version }}-
      # The runner's own conda fetches Kubernetes, etcd and OpenTofu.
      - run: .ci/run
