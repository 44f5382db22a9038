"""From data frames to CSV, Markdown and LaTeX."""

import pandas as pd

from apn_lab.runs.profiles import Profile
from apn_lab.system.files import write_atomically

GAP = "not yet run"


def plus_minus(mean: float, std: float = float("nan"), decimals: int = 1) -> str:
    """Spell a score as "93.1 ± 0.4". A single run has no deviation, and no run leaves a gap."""
    if pd.isna(mean):
        return GAP
    score = f"{mean:z.{decimals}f}"  # z turns -0.0 into 0.0
    if pd.isna(std):
        return score
    return f"{score} ± {std:.{decimals}f}"


def cell_text(value: object) -> str:
    if pd.isna(value):
        return GAP
    if isinstance(value, float):
        return f"{value:.3g}"
    return str(value)


def write(
    profile: Profile, name: str, table: pd.DataFrame, shown: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Write `table` as CSV, and `shown` (by default the same) as Markdown and LaTeX.

    Returns what is shown, as text.
    """
    if shown is None:
        shown = table
    shown = shown.map(cell_text)

    csv = table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    markdown = shown.to_markdown(index=False, disable_numparse=True) + "\n"
    latex = shown.to_latex(index=False, escape=True).replace("±", r"$\pm$")
    write_atomically(profile.tables / f"{name}.csv", csv)
    write_atomically(profile.tables / f"{name}.md", markdown)
    write_atomically(profile.tables / f"{name}.tex", latex)
    return shown
