from lesson import Edit

EDITS = [
    Edit(
        'photograph("2", ink="navy", shadow=0.5)',
        'photograph("7", ink="red", shadow=0.8)',
        proof="seven = validation.images(256)[validation.labels == 7][0]\n"
        "assert (seen[0] - seven).square().mean() < 0.02",
    ),
    Edit(
        r'TEXT = "21\n08"',
        'TEXT = "3.75"',
        proof="assert tree.root.label == '3.75' and tree._repr_png_().startswith(b'\\x89PNG')\n"
        "assert str(apn.parse_tree(photograph('cat'))).startswith('Unsure')",
    ),
    Edit("COLOURED = True", "COLOURED = False"),
    Edit("DATA = None", 'DATA = Path(scratch.name, "digits", "3")'),  # a folder with no labels
    Edit("(16, 16)", "(16, 12, 8)", proof="assert fit.model.config.layers == (16, 12, 8)"),
    Edit(
        '18 if profile.name == "full" else 4',
        "5",
        proof="assert fit.curves[-1]['epoch'] == 5\n"
        "assert fit.model.config.channels == 1 and not fit.probes\n"
        "again = apn.fit(data, runs=fit.folder.parent, **SETTINGS)\n"
        "assert (again.folder, again.curves) == (fit.folder, fit.curves)",
    ),
]
WRONG = {
    "darkness": "return ndimage.grey_closing(grey, width) - grey",
    "numbers": 'return [int(one.label) for one in node if one.kind == "number"]',
    "most_alike": "return np.linalg.norm(features - features[index], axis=1).argsort()[:count]",
}
ONCE = ["fit = apn.fit("]  # it reports its progress by the clock, so a proof runs it again
