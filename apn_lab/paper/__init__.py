"""Tables, verdicts and the article, from records."""
