"""Lines for a person who is waiting."""


def say_now(text: str) -> None:
    print(text, flush=True)
