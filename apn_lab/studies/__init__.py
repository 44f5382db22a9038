"""One package a study, with its runs, objective, scores and tables. Only `catalogue` names them all."""
