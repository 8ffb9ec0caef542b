site_name: spacy_ensemble
site_description: An ensemble dependency parser for spaCy
site_dir: build/site
use_directory_urls: false # The built site can be opened without a server.

theme:
  name: readthedocs
  highlightjs: false # It would be loaded from a CDN. Pygments highlights at build time instead.

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Installation: installation.md
  - Guides:
      - Applications: guide-apps.md
      - Building a treebank: guide-treebanks.md
      - A language with no treebank: guide-transfer.md
  - Reference:
      - Components: components.md
      - Commands: commands.md
      - Training: training.md
      - Tokenization: tokenization.md
      - Distillation: distillation.md
      - Tags and lemmas: tags.md
      - Confidence: confidence.md
      - UD rules and fixed tags: constraints.md
      - Enhanced dependencies: enhanced.md
      - Combining and evaluating: combining.md
      - Wrappers: wrappers.md
      - Transfer: transfer.md
      - Lexicons: lexicons.md
      - Corpora: corpora.md
      - Formats: formats.md
  - Python API:
      - Public interface: public-api.md
      - API reference: api.md
      - Plugins: plugins.md
  - Results:
      - Accuracy and speed: results.md
      - The papers: papers.md
      - Mazzei 2014: mazzei.md
      - Shi and Chen 2007: shi-chen.md
  - Development:
      - Internals: internals.md
      - Stored formats: storage.md
