"""A grammar of English, trained on plain text and scored against trees that people made."""
