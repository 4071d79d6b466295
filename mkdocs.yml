site_name: widemargin
site_description: Fast, certified support vector machines that show their work
site_dir: build/site
strict: true
use_directory_urls: false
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
  font: false # The site loads nothing from other hosts.
  features: [navigation.tabs, navigation.footer, content.code.copy, search.highlight]
extra_css: [site.css]
extra:
  polyfills: [search/worker.js] # docs/hooks.py writes it.
hooks: [docs/hooks.py]

markdown_extensions:
  - def_list
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

nav:
  - Getting started:
      - Overview: index.md
      - First steps: getting-started.md
      - Coming from scikit-learn: differences.md
  - How-to guides:
      - Command line: command-line.md
      - Tables: tables.md
      - Tuning: tuning.md
      - Explain a prediction: contributions.md
      - Explain a fit: explain.md
      - Watch SMO, or check your own: solvers.md
      - From a table to a device: deploy.md
      - Linear machines: linear.md
      - Large data: distributed.md
      - Standing in for scikit-learn: scikit-learn.md
      - Conversion: convert.md
      - LIBSVM's tools: libsvm.md
      - Constrained problems: lagrange.md
      - Troubleshooting: troubleshooting.md
  - Theory:
      - theory/index.md
      - theory/margin.md
      - theory/multipliers.md
      - theory/kkt.md
      - theory/duality.md
      - theory/svm-dual.md
      - theory/kernel-trick.md
      - theory/smo-step.md
      - theory/choosing-pairs.md
      - theory/fast-solver.md
      - theory/your-own-smo.md
      - theory/glossary.md
  - Reference:
      - Kernels: kernels.md
      - Certificates: certificates.md
      - Model file: model-file.md
      - Performance: performance.md
      - Architecture: architecture.md
      - API:
          - api/widemargin.md
          - api/explain.md
          - api/lagrange.md
