site_name: tfbuild
site_description: Hermetic, reproducible, tested Linux wheels
site_dir: build/site
exclude_docs: "*.py"
theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
validation:
  links: {not_found: warn, anchors: warn}
nav:
  - index.md
  - Getting started:
      - guides/installation.md
      - guides/first-wheel.md
      - guides/migration.md
      - reference/supported.md
  - Guides:
      - Build systems and languages:
          - guides/cmake.md
          - guides/meson.md
          - guides/bazel.md
          - guides/rust.md
          - guides/fortran.md
          - guides/clang.md
          - guides/cuda.md
          - guides/pytorch.md
      - Platforms:
          - guides/arm64.md
          - guides/musl.md
      - Your project:
          - guides/testing.md
          - guides/libraries.md
          - guides/projects.md
          - guides/downloads.md
          - guides/locks.md
          - guides/large-projects.md
          - guides/debugging.md
      - Releases:
          - guides/releases.md
          - guides/gitlab.md
          - guides/publishing.md
      - Runners:
          - guides/company-network.md
          - guides/containers.md
          - guides/unprivileged.md
          - guides/remote-cache.md
          - guides/cluster.md
  - Concepts:
      - concepts/settings.md
      - concepts/source.md
      - concepts/toolchain.md
      - concepts/hooks.md
      - concepts/repair.md
      - concepts/checks.md
      - concepts/lock-files.md
      - concepts/caches.md
      - concepts/workflows.md
      - performance.md
  - Reference:
      - reference/all-settings.md
      - reference/commands.md
      - reference/cibuildwheel.md
      - reference/network.md
      - reference/manifest.md
      - reference/input-limits.md
      - api.md
  - Working on tfbuild:
      - architecture.md
      - tfkernels.md
