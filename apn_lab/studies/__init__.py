"""One package for each study, with its runs, scores and tables. None imports another."""
