"""The kinds of program. Each language is one folder, and one line in `registry.LANGUAGES`."""
