"""Tables: file readers, bundled data sets and column selection."""
