site_name: bettilens
theme: readthedocs
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: {show_root_heading: true, show_root_full_path: false, show_source: false, heading_level: 3}
nav:
  - Start: index.md
  - Guide:
      - Tutorial: tutorial.md
      - Reading a report: reports.md
      - True shapes, glue and cut: steps.md
      - Clusters, overlap and dimension: classes.md
      - Circles: circles.md
      - Your own model: models.md
      - Watching training: training.md
      - Comparing activations: comparing.md
      - What changed between two models: diff.md
      - Figures and the page: figures.md
      - Activations: activations.md
      - Command line: command-line.md
  - Examples:
      - Real images: digits.md
      - Months and weekdays: months.md
      - Modular addition: modular-addition.md
  - Reference:
      - The method: method.md
      - Sizes, cores and clusters: scaling.md
      - Benchmarks: benchmarks.md
      - API: api.md
      - File format: file-format.md
      - Map of the code: contributing.md
  - The papers:
      - Snopov and Musin: papers/snopov-musin.md
      - TSin: papers/tsin.md
      - Naitzat, Zhitnikov and Lim: papers/naitzat.md
