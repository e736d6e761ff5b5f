"""What the end-to-end tests and the benchmarks share. docs/development.md gives the tour."""
