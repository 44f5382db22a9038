"""Moved. This stays until its last user has switched."""

import pandas as pd

from apn_lab.show.tables import GAP as GAP


def markdown_table(text: str) -> pd.DataFrame:
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")]
    return pd.DataFrame(lines[2:], columns=lines[0])
