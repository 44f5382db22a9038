def runs() -> list:
    return []
