"""The `spacy-ensemble` command: one thin module for each subcommand."""
