from lesson import Edit

AGREES = """
of_package = recall.hopfield(train.images(), BETA)
assert torch.allclose(hopfield(clean), of_package(clean), atol=1e-3)
"""

EDITS = [
    Edit("EACH = 1 ", "EACH = 10 "),
    Edit('DAMAGE = "masked"', 'DAMAGE = "noisy"'),
    Edit("BETA = 0.5", "BETA = 0.02"),
    Edit("PASSES = 1\n", "PASSES = 10\n"),
    Edit("def hopfield(", "def hopfield(", proof=AGREES),
]
WRONG = {
    "verdict": "return 'Unclear' if abs(differences.mean()) < 2 * differences.std() else 'Yes'",
    "bits": "return -(values.unique(return_counts=True)[1] / len(values)).log2().mean()",
}
