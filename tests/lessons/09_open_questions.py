from lesson import Edit

AGREES = "assert torch.allclose(hopfield(rows['clean']), recall.hopfield(train.images(), BETA)(rows['clean']), atol=1e-3)"

EDITS = [
    Edit("EACH = 1 ", "EACH = 10 "),
    Edit('BETA = "masked"', 'BETA = "noisy"'),
    Edit(", 0.5\n", ", 0.02\n"),
    Edit(", 1, 0.", ", 10, 0."),
    Edit("def hopfield(", "def hopfield(", proof=AGREES),
]
WRONG = {
    "verdict": "mean = differences.mean()\nreturn 'Unclear' if abs(mean) < 2 * differences.std() else 'Yes'",
    "bits": "return -(values.unique(return_counts=True)[1] / len(values)).log2().mean()",
}
