"""From data frames to CSV, Markdown and LaTeX."""

import pandas as pd

from apn_lab.runs.profiles import Profile
from apn_lab.system.files import write_atomically

GAP = "not yet run"


def plus_minus(mean: float, std: float = float("nan"), decimals: int = 1) -> str:
    if pd.isna(mean):
        return GAP
    return f"{mean:z.{decimals}f}" + ("" if pd.isna(std) else f" ± {std:.{decimals}f}")


def write(
    profile: Profile, name: str, table: pd.DataFrame, shown: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Write `table` as CSV, and `shown` (by default the same) as Markdown and LaTeX. Returns what is shown."""

    def text(value: object) -> str:
        return GAP if pd.isna(value) else f"{value:.3g}" if isinstance(value, float) else str(value)

    shown = (table if shown is None else shown).map(text)
    write_atomically(
        profile.tables / f"{name}.csv",
        table.to_csv(index=False, float_format="%.6g", lineterminator="\n"),
    )
    write_atomically(
        profile.tables / f"{name}.md", shown.to_markdown(index=False, disable_numparse=True) + "\n"
    )
    write_atomically(
        profile.tables / f"{name}.tex",
        shown.to_latex(index=False, escape=True).replace("±", r"$\pm$"),
    )
    return shown
