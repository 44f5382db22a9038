from lesson import Edit

EDITS = [
    Edit("SIDE = 4", "SIDE = 7"),
    Edit("SIDE = 7", "SIDE = 2"),
    Edit("SIDE = 2", "SIDE = 5"),
    Edit("EXAMPLE = 0", "EXAMPLE = 3"),
    Edit("SHARPNESS = 1", "SHARPNESS = 5"),
    Edit("SHARPNESS = 5", "SHARPNESS = 0"),
]
WRONG = {
    "glue": "return tokens.reshape(28, 28)",
    "mix": "return (queries @ keys.T).softmax(dim=1) @ values",
}
