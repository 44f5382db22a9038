from lesson import Edit

EDITS = [
    Edit('READING = "full leak"', 'READING = "no leak"'),
    Edit(
        "MARGIN = 2.0", "MARGIN = 100.0", proof="assert close.sum() == cells.tuned_mean.count() > 0"
    ),
]
WRONG = {
    "reproduces": (
        "margin = max(2, published_std, pd.Series(seeds).std())\n"
        "return abs(sum(seeds) / 3 - published_mean) <= margin"
    ),
    "flattery": "return max(history[5:]) - sum(history[5:]) / 5",
}
ONCE = ["def verdicts_of("]
