- id: stan-fmt
  name: stan-fmt
  description: Format Stan files. Builds instan on first use.
  entry: stan-fmt
  language: rust
  files: \.(stan|stanfunctions)$
  require_serial: true

- id: stan-check
  name: instan check
  description: Check Stan files. Builds instan on first use.
  entry: instan check
  language: rust
  files: \.(stan|stanfunctions)$
  require_serial: true

- id: stan-fmt-system
  name: stan-fmt
  description: Format Stan files with the stan-fmt on PATH.
  entry: stan-fmt
  language: system
  files: \.(stan|stanfunctions)$
  require_serial: true

- id: stan-check-system
  name: instan check
  description: Check Stan files with the instan on PATH.
  entry: instan check
  language: system
  files: \.(stan|stanfunctions)$
  require_serial: true
