site_name: vidkit
strict: true
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

hooks: [docs/site_hooks.py]
extra_css: [assets/manual.css]
extra:
  polyfills: [assets/iframe-worker.js]

plugins:
  - search
  - offline # Links and search then work when the site is opened from disk.
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions:
              - docs/site_hooks.py:Docstrings
            filters: ["!^_", "!^model_config$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/curation.md
      - tutorials/training.md
      - tutorials/footage.md
      - tutorials/plugin.md
  - Reading:
      - video.md
      - lists.md
      - remote.md
      - decoders.md
      - migration.md
  - Curating:
      - audit.md
      - shots.md
      - search.md
      - page.md
      - cut.md
  - Training:
      - clips.md
      - training.md
      - packs.md
  - Motion:
      - motion.md
      - review.md
      - recordings.md
      - labels.md
      - subtractors.md
  - Features:
      - embed.md
      - actions.md
      - features.md
  - Running jobs:
      - commands.md
      - notebooks.md
      - batches.md
      - results.md
  - Reference:
      - reference.md
      - api.md
      - plugins.md
      - benchmarks.md
      - developing.md
      - CHANGELOG.md
