# Releases tfbuild itself. The tfbuild-* workflows beside this one are generated, and are tfkernels'.
name: Publish tfbuild
permissions: {}

on:
  push:
    tags: ["tfbuild-v*"]

concurrency:
  group: publish-tfbuild

jobs:
  build:
    name: Build and try the package
    if: ${{ !github.event.repository.fork }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - name: Allow the sandbox
        run: sudo sysctl -e kernel.apparmor_restrict_unprivileged_userns=0
      - name: Build the sdist, and the wheel from it
        run: make package
      - name: Check the version against the tag
        run: test -f "dist/tfbuild-${GITHUB_REF_NAME#tfbuild-v}.tar.gz"
      - name: Build a wheel with the installed package
        run: |
          pipx install dist/tfbuild-*.whl
          tfbuild wheel --py 3.11
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with: {name: package, path: dist/tfbuild-*}

  publish:
    name: Upload to PyPI
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    environment: pypi
    permissions:
      id-token: write # trusted publishing
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {name: package, path: dist}
      - uses: pypa/gh-action-pypi-publish@dc37677b2e1c63e2034f94d8a5b11f265b73ba33 # v1.14.2
